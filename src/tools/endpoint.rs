//! An endpoint says where an `http` or `service` tool sends its request, and what goes in it.

use http::Method;
use serde_json::Value;

use crate::platform::http::Via;
use crate::template::Template;

pub const USER_HEADER: &str = "baton-user";
pub const CONVERSATION_HEADER: &str = "baton-conversation";
pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";

pub struct Endpoint {
    pub via: Via,
    pub method: Method,
    /// The origin is the scheme, host and port. It has no placeholder, so nothing that a model says can change it.
    pub origin: String,
    pub path: Vec<Template>,
    pub query: Vec<(String, Template)>,
    pub headers: Vec<(String, Template)>,
    pub body: Vec<(String, BodyValue)>,
    /// A placeholder takes each of these arguments, so they are not also sent under their own names.
    pub placed: Vec<String>,
}

pub enum BodyValue {
    Fixed(Value),
    Text(Template),
    List(Vec<BodyValue>),
    Table(Vec<(String, BodyValue)>),
}

impl Endpoint {
    pub fn has_body(&self) -> bool {
        !matches!(self.method, Method::GET | Method::DELETE)
    }
}
