//! A provider is one server that speaks one API, together with the credentials for it.

use baton_protocol::ids::ResponseId;
use baton_protocol::time::Duration;
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::api::Api;
use crate::dialect::OPENAI_HOST;
use crate::item::Account;

pub struct Provider {
    pub name: String,
    pub api: Api,
    pub base_url: Url,
    pub headers: HeaderMap,
    /// The server refuses these request fields, so they are left out.
    pub omit: Vec<String>,
    pub idle_timeout: Duration,
    pub first_event_timeout: Duration,
    pub account: Account,
}

impl Provider {
    pub fn is_openai(&self) -> bool {
        self.base_url.host_str() == Some(OPENAI_HOST)
    }

    /// Each segment is percent-encoded, because some are ids that the provider chose.
    pub fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.base_url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }
}

/// The provider with this name may still be keeping, or working on, the response with this id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredResponse {
    pub provider: String,
    pub id: ResponseId,
}
