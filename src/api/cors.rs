//! Decides which other sites' pages may call the Worker.

use baton_protocol::error::{Code, Result};

use super::params::base_url;
use crate::config::Config;
use crate::platform::http::{Request, Response, header};
use crate::reply;

/// This is the site whose page made the request.
pub enum Origin {
    /// The page is the Worker's own, or the request came from no page at all.
    Own,
    Allowed(String),
    Foreign,
}

impl Origin {
    pub fn of(request: &Request, config: &Config) -> Self {
        match header(request.headers(), "origin") {
            Some(origin) if config.origins.allows(&origin) => Self::Allowed(origin),
            Some(origin) if origin != base_url(request) => Self::Foreign,
            _ => Self::Own,
        }
    }

    /// Every reply needs these headers, or the page could not even read an error.
    pub fn headers(&self, config: &Config) -> Vec<(String, String)> {
        let mut headers = vec![("vary", "origin")];
        if let Self::Allowed(origin) = self {
            headers.push(("access-control-allow-origin", origin));
            headers.push(("access-control-expose-headers", "retry-after, x-request-id, content-disposition"));
            if config.auth.header.is_some() {
                headers.push(("access-control-allow-credentials", "true"));
            }
        }
        headers.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub fn ensure_allowed(&self) -> Result<()> {
        match self {
            Self::Foreign => Err(Code::OriginNotAllowed.because("This page's origin is not in ALLOWED_ORIGINS.")),
            Self::Own | Self::Allowed(_) => Ok(()),
        }
    }

    pub fn preflight(&self, request: &Request) -> Result<Response> {
        self.ensure_allowed()?;
        let asked = header(request.headers(), "access-control-request-headers").filter(|names| names.is_ascii());
        let headers = [
            ("access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE"),
            ("access-control-allow-headers", asked.as_deref().unwrap_or("authorization, content-type")),
            ("access-control-max-age", "7200"),
        ];
        Ok(reply::with_headers(reply::empty(), headers))
    }
}
