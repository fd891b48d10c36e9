//! Loads `ALLOWED_ORIGINS`.

use serde::Serialize;

use super::auth::Auth;
use super::bindings::{Bindings, web_url};
use super::problem::{Problem, at, ensure};

const ANY: &str = "*";

/// Pages of these sites may call the Worker, as well as its own.
#[derive(Default, Serialize)]
pub struct Origins(Vec<String>);

impl Origins {
    pub(super) fn load(bindings: &Bindings, auth: &Auth) -> Result<Self, Problem> {
        let origin = |text: String| {
            if text == ANY {
                ensure(auth.header.is_none(), "with AUTH_HEADER, \"*\" would let any site act as a user. List them")?;
                return Ok(text);
            }
            ensure(!text.contains('*'), "a wildcard cannot be part of an origin. List each one")?;
            let url = web_url(&text)?;
            ensure(url.path() == "/" && url.query().is_none(), "an origin has no path, as in https://shop.example")?;
            Ok(url.origin().ascii_serialization())
        };
        let origins = bindings.list("ALLOWED_ORIGINS").and_then(|all| all.into_iter().map(origin).collect());
        origins.map(Self).map_err(at("ALLOWED_ORIGINS"))
    }

    pub fn allows(&self, origin: &str) -> bool {
        self.0.iter().any(|allowed| allowed == ANY || allowed.eq_ignore_ascii_case(origin))
    }
}
