//! Exports a batch of one user's conversations. Cloudflare limits the subrequests of each request, so the Worker cannot
//! ask every conversation itself. Each request to the ledger has that limit afresh.

use std::rc::Rc;

use baton_protocol::error::Result;
use futures::{StreamExt, TryStreamExt, stream};

use crate::command::{self, Action};
use crate::ledger::message::ExportBatch;
use crate::platform::Host;
use crate::platform::http::{Body, Response};
use crate::reply;

pub fn stream(host: Rc<dyn Host>, ExportBatch { user, conversation_ids }: ExportBatch) -> Response {
    let bodies = stream::iter(conversation_ids).then(move |id| {
        let (host, user) = (host.clone(), user.clone());
        async move { command::send_as_operator(&*host, user, id, Action::Export).await }
    });
    let existing = bodies.filter_map(async |body: Result<Option<Body>>| body.transpose());
    reply::stream(reply::JSON_LINES, existing.map_ok(Body::into_chunks).try_flatten().boxed_local())
}
