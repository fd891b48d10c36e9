//! Addresses HTTP requests to a provider.

use baton_provider::server::Provider;
use baton_provider::writer::RequestBody;
use futures::StreamExt;
use http::Method;

use crate::platform::http::{JSON, Outgoing, Payload, set_header};
use crate::platform::store::Store;

pub fn to(provider: &Provider, method: Method, path: &[&str], query: &[(&str, &str)]) -> Outgoing {
    Outgoing { headers: provider.headers.clone(), ..Outgoing::new(method, provider.url(path, query)) }
}

/// Makes the request for a prompt. Its files are streamed from `files`, so that none is ever whole in memory.
pub fn post(provider: &Provider, body: RequestBody, files: Option<&Store>) -> Outgoing {
    let mut request = to(provider, Method::POST, provider.api.rules().path(), &[]);
    set_header(&mut request.headers, "content-type", JSON);
    let length = body.length();
    let RequestBody { before_files, rest } = body;
    let Some(store) = files.filter(|_| !before_files.is_empty()).cloned() else {
        return Outgoing { body: Payload::Bytes(rest), ..request };
    };
    let pieces =
        before_files.into_iter().flat_map(move |(text, file)| [Ok(text)].into_iter().chain(store.pieces(&file.key)));
    let chunks = futures::stream::iter(pieces.chain([Ok(rest)])).boxed_local();
    Outgoing { body: Payload::Stream { chunks, length: Some(length) }, ..request }
}
