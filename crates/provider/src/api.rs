//! The one list of the APIs that a provider can speak.

use serde::{Deserialize, Serialize};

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

impl Api {
    pub fn rules(self) -> &'static dyn ModelApi {
        match self {
            Self::Responses => &Responses,
            Self::Chat => &ChatCompletions,
        }
    }
}
