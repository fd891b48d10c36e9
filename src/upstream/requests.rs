//! Addresses HTTP requests to a provider.

use baton_protocol::error::Result;
use baton_provider::server::Provider;
use http::Method;

use crate::allowance::Share;
use crate::allowance::outflow::{self, Parcel};
use crate::platform::http::{JSON, Outgoing, set_header};

pub fn to(provider: &Provider, method: Method, path: &[&str], query: &[(&str, &str)]) -> Outgoing {
    Outgoing { headers: provider.headers.clone(), ..Outgoing::new(method, provider.url(path, query)) }
}

/// Makes the request for a prompt. Its files are streamed from storage, so that none is ever whole in memory.
pub async fn post(provider: &Provider, body: Parcel, share: Share) -> Result<Outgoing> {
    let mut request = to(provider, Method::POST, provider.api.rules().path(), &[]);
    set_header(&mut request.headers, "content-type", JSON);
    Ok(Outgoing { body: outflow::payload(share, body).await?, ..request })
}
