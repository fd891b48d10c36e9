//! The one list of the APIs that a provider can speak.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::chat::ChatCompletions;
use crate::model_api::ModelApi;
use crate::responses::Responses;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Responses,
    Chat,
}

/// These vendors have no Responses API, or have it for only a few models.
const CHAT_HOSTS: &[&str] = &["generativelanguage.googleapis.com", "api.mistral.ai", "api.cloudflare.com"];

impl Api {
    pub fn usual_at(base_url: &Url) -> Self {
        if base_url.host_str().is_some_and(|host| CHAT_HOSTS.contains(&host)) { Self::Chat } else { Self::Responses }
    }

    pub fn rules(self) -> &'static dyn ModelApi {
        match self {
            Self::Responses => &Responses,
            Self::Chat => &ChatCompletions,
        }
    }
}
