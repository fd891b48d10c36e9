//! Loads the settings that say who gets in.

use std::collections::BTreeSet;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};

use super::bindings::{Bindings, header_name, web_url};
use super::problem::{Problem, at, ensure, or_report};

const ALGORITHMS: [(&str, Algorithm); 3] =
    [("RS256", Algorithm::RS256), ("ES256", Algorithm::ES256), ("EdDSA", Algorithm::EdDSA)];

/// Whatever is missing or wrong here is left None, which lets nobody in.
#[derive(Default)]
pub struct Auth {
    pub secret: Option<String>,
    pub jwks_url: Option<String>,
    pub algorithms: Vec<Algorithm>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    pub header: Option<String>,
    pub admin_token: Option<String>,
}

impl Auth {
    pub(super) fn load(bindings: &Bindings, problems: &mut Vec<Problem>) -> Self {
        let issuer = bindings.text("AUTH_ISSUER");
        let audience = bindings.text("AUTH_AUDIENCE");
        let mut read = |name: &str, check: &dyn Fn(&str) -> Result<String, Problem>| {
            or_report(bindings.text(name).map(|text| check(&text).map_err(at(name))).transpose(), problems)
        };
        let secret = read("AUTH_SECRET", &strong_secret);
        let admin_token = read("ADMIN_TOKEN", &|token| {
            ensure(secret.as_deref() != Some(token), "it must differ from AUTH_SECRET")?;
            strong_secret(token)
        });
        let header = read("AUTH_HEADER", &header_name).filter(|name| name != "authorization");
        let jwks_url = read("AUTH_JWKS_URL", &|url| {
            let problem = "set AUTH_ISSUER and AUTH_AUDIENCE too, or a token meant for another app would get in";
            ensure(issuer.is_some() && audience.is_some(), problem)?;
            secure_url(url)
        });
        let algorithms = or_report(algorithms(bindings).map_err(at("AUTH_ALGORITHMS")), problems);
        Self { secret, jwks_url, algorithms, issuer, audience, header, admin_token }
    }

    pub(super) fn describe(&self) -> Value {
        json!({
            "secret": self.secret.is_some(),
            "jwks_url": self.jwks_url,
            "algorithms": self.algorithms,
            "issuer": self.issuer,
            "audience": self.audience,
            "header": self.header,
        })
    }
}

fn algorithms(bindings: &Bindings) -> Result<Vec<Algorithm>, Problem> {
    let find = |name: String| {
        let found = ALGORITHMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        found.map(|(_, algorithm)| *algorithm).ok_or_else(|| "it may list RS256, ES256 and EdDSA".to_owned())
    };
    match bindings.list("AUTH_ALGORITHMS")? {
        names if names.is_empty() => Ok(ALGORITHMS.map(|(_, algorithm)| algorithm).to_vec()),
        names => names.into_iter().map(find).collect(),
    }
}

pub(super) fn strong_secret(secret: &str) -> Result<String, Problem> {
    const PLACEHOLDERS: [&str; 9] = [
        "changeme",
        "changethis",
        "replaceme",
        "replacewith",
        "placeholder",
        "yoursecret",
        "yourtoken",
        "bitsecret",
        "bitslong",
    ];
    const FIX: &str = "Make one with `openssl rand -hex 32`";
    let letters = secret.to_lowercase().replace(|it: char| !it.is_alphabetic(), "");
    let is_repetitive = secret.chars().collect::<BTreeSet<_>>().len() < 8;
    ensure(secret.len() >= 32, &format!("it must be at least 32 characters. {FIX}"))?;
    let is_placeholder = is_repetitive || PLACEHOLDERS.iter().any(|word| letters.contains(word));
    ensure(!is_placeholder, &format!("it looks like a placeholder. {FIX}"))?;
    Ok(secret.to_owned())
}

pub(super) fn secure_url(text: &str) -> Result<String, Problem> {
    let url = web_url(text)?;
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    ensure(url.scheme() == "https" || is_local, "it must start with https://")?;
    Ok(url.into())
}
