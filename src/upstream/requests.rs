//! Addresses HTTP requests to a provider.

use baton_protocol::error::Result;
use baton_provider::item::StoredFile;
use baton_provider::server::Provider;
use baton_provider::writer::RequestBody;
use http::Method;

use crate::allowance::Share;
use crate::allowance::outflow::{self, FilePieces, Parcel};
use crate::platform::http::{JSON, Outgoing, set_header};
use crate::platform::store::Store;

pub fn to(provider: &Provider, method: Method, path: &[&str], query: &[(&str, &str)]) -> Outgoing {
    Outgoing { headers: provider.headers.clone(), ..Outgoing::new(method, provider.url(path, query)) }
}

/// Gives the most that is in memory while a prompt is sent.
pub fn held_bytes(body: &RequestBody) -> usize {
    outflow::held_bytes(body.text.len(), body.files.len())
}

/// Makes the request for a prompt. Its files are streamed from `files`, so that none is ever whole in memory.
pub async fn post(provider: &Provider, body: RequestBody, files: Option<&Store>, share: Share) -> Result<Outgoing> {
    let mut request = to(provider, Method::POST, provider.api.rules().path(), &[]);
    set_header(&mut request.headers, "content-type", JSON);
    let file_bytes = body.files.iter().map(|(_, file)| file.length).sum();
    let pieces_of = |(at, file): (usize, StoredFile)| Some((at, Box::new(files?.pieces(&file.key)) as FilePieces));
    let parcel = Parcel { text: body.text, files: body.files.into_iter().filter_map(pieces_of).collect() };
    Ok(Outgoing { body: outflow::payload(share, parcel, file_bytes).await?, ..request })
}
