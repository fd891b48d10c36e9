//! Loads the review webhook.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::auth::{secure_url, strong_secret};
use super::bindings::Bindings;
use super::problem::{Problem, at};

const URL: &str = "REVIEW_WEBHOOK_URL";
const SECRET: &str = "REVIEW_WEBHOOK_SECRET";

/// This is where the operator is told of a call that waits for review.
pub struct Webhook {
    pub url: String,
    pub key: Vec<u8>,
}

impl Webhook {
    pub(super) fn load(bindings: &Bindings) -> Result<Option<Self>, Problem> {
        let Some(url) = bindings.text(URL) else { return Ok(None) };
        let url = secure_url(&url).map_err(at(URL))?;
        let secret = bindings.secret(SECRET).map_err(at(URL))?;
        let secret = strong_secret(&secret).map_err(at(SECRET))?;
        // Standard Webhooks writes a key as `whsec_` and base64.
        let key = match secret.strip_prefix("whsec_") {
            Some(key) => BASE64_STANDARD.decode(key).map_err(|_| format!("{SECRET}: base64 must follow whsec_"))?,
            None => secret.into_bytes(),
        };
        Ok(Some(Self { url, key }))
    }
}
