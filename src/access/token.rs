//! Verifies users' and the operator's tokens, and issues visitors' tokens.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};

use super::jwks::KeyCache;
use crate::config::auth::Auth;
use crate::platform::Host;
use baton_protocol::digest::{digest, hmac};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::identity::{Caller, Identity, VISITOR_PREFIX};
use baton_protocol::json::{array_at, string_at, too_deep};
use baton_protocol::limits;
use baton_protocol::replies::VisitorToken;
use baton_protocol::time::{DAY, Duration, Instant};

const VISITOR_KEY_ID: &str = "baton-visitor";
const VISITOR_LIFETIME: Duration = DAY.saturating_mul(30);
const CLOCK_SKEW_SECONDS: f64 = 5.0;

fn refuse(why: &str) -> Error {
    Code::Unauthorized.because(format!("The token was refused: {why}."))
}

pub fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn verify_admin(auth: &Auth, token: Option<&str>) -> Result<()> {
    // Comparing hashes keeps the time taken from telling how much of a guess was right.
    match (&auth.admin_token, token) {
        (Some(expected), Some(token)) if digest(&[token]) == digest(&[expected]) => Ok(()),
        (Some(_), _) => Err(Code::Unauthorized.because("Send the admin token, as `Authorization: Bearer TOKEN`.")),
        (None, _) => Err(Code::Unauthorized.because("The admin routes are closed until a valid ADMIN_TOKEN is set.")),
    }
}

pub async fn verify(host: &dyn Host, auth: &Auth, keys: &KeyCache, token: &str) -> Result<Caller> {
    let header = Some(token).filter(|token| token.len() <= limits::TOKEN_BYTES).map(jsonwebtoken::decode_header);
    let header = header.and_then(Result::ok).ok_or_else(|| refuse("it is not a JWT of a supported kind"))?;
    let is_shared = header.alg == Algorithm::HS256;
    let is_visitor = is_shared && header.kid.as_deref() == Some(VISITOR_KEY_ID);
    let shared = |key: &[u8]| DecodingKey::from_secret(key).map_err(Error::unavailable);
    let key = match (&auth.secret, &auth.jwks_url) {
        (Some(secret), _) if is_visitor => shared(&visitor_key(secret)?)?,
        (Some(secret), _) if is_shared => shared(secret.as_bytes())?,
        (_, Some(url)) if auth.algorithms.contains(&header.alg) => {
            let key = keys.find(host, url, header.kid.as_deref()).await?;
            key.ok_or_else(|| refuse("the issuer has no such key"))?
        }
        (None, None) => return Err(refuse("neither AUTH_SECRET nor AUTH_JWKS_URL is set")),
        _ => return Err(refuse("its algorithm is not accepted")),
    };

    // The library checks the signature alone, since its clock cannot be injected.
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    validation.validate_exp = false;
    validation.validate_aud = false;
    let decoded = jsonwebtoken::decode::<Value>(token, &key, &validation);
    let claims = decoded.map_err(|_| refuse("its signature is wrong"))?.claims;

    check_times(&claims, host.now())?;
    // Beside a JWKS, the issuer and audience describe that service's tokens, not the operator's own.
    if !is_visitor && (!is_shared || auth.jwks_url.is_none()) {
        check_parties(&claims, auth)?;
    }
    let subject = match claims.get("sub") {
        Some(Value::Number(number)) if !number.is_f64() => number.to_string(),
        _ => string_at(&claims, "/sub").to_owned(),
    };
    let issuer = string_at(&claims, "/iss");
    let is_plain = |text: &str| text.len() <= limits::SUBJECT_BYTES && !text.contains(char::is_control);
    if subject.trim().is_empty() {
        Err(refuse("it has no `sub`"))
    } else if !is_plain(&subject) || !is_plain(issuer) || too_deep(&claims) {
        Err(refuse("its `sub` or `iss` is too long or holds control characters, or its claims nest too deeply"))
    } else if subject.starts_with(VISITOR_PREFIX) != is_visitor {
        Err(refuse("a `sub` that begins \"visitor:\" is kept for visitor tokens"))
    } else {
        Ok(Caller { identity: Identity::new(issuer, &subject), claims })
    }
}

fn check_times(claims: &Value, now: Instant) -> Result<()> {
    let now = now.unix_seconds() as f64;
    let time = |name| claims.get(name).and_then(Value::as_f64);
    match (time("exp"), time("nbf")) {
        (None, _) => Err(refuse("it has no `exp`")),
        (Some(expires), _) if expires <= now => Err(refuse("it has expired")),
        // Milliseconds here would make a token that lasts for ever.
        (Some(expires), _) if expires > 1e12 => Err(refuse("its `exp` must be in seconds, not milliseconds")),
        (_, Some(begins)) if begins > now + CLOCK_SKEW_SECONDS => Err(refuse("it is not valid yet")),
        _ => Ok(()),
    }
}

fn check_parties(claims: &Value, auth: &Auth) -> Result<()> {
    let issuer = string_at(claims, "/iss").trim_end_matches('/');
    if auth.issuer.as_ref().is_some_and(|expected| expected.trim_end_matches('/') != issuer) {
        return Err(refuse("its `iss` is not AUTH_ISSUER"));
    }
    // Clerk's session tokens have no audience, and name the site in `azp`. Cognito's use `client_id`.
    let field = ["/aud", "/azp"].into_iter().find(|field| claims.pointer(field).is_some()).unwrap_or("/client_id");
    let names =
        |expected: &str| string_at(claims, field) == expected || array_at(claims, field).contains(&expected.into());
    if auth.audience.as_deref().is_some_and(|expected| !names(expected)) {
        return Err(refuse("its `aud` is not AUTH_AUDIENCE"));
    }
    Ok(())
}

fn visitor_key(secret: &str) -> Result<Vec<u8>> {
    hmac(secret.as_bytes(), VISITOR_KEY_ID).ok_or_else(|| Error::unavailable("no visitor key"))
}

pub fn issue_visitor(secret: &str, subject: &str, now: Instant) -> Result<VisitorToken> {
    let expires = (now + VISITOR_LIFETIME).unix_seconds();
    let header = Header { kid: Some(VISITOR_KEY_ID.to_owned()), ..Header::new(Algorithm::HS256) };
    let key = EncodingKey::from_secret(&visitor_key(secret)?).map_err(Error::unavailable)?;
    let token = jsonwebtoken::encode(&header, &json!({ "sub": subject, "exp": expires }), &key);
    Ok(VisitorToken { token: token.map_err(Error::unavailable)?, expires_at: Instant(expires * 1000) })
}
