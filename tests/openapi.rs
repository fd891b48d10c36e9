//! Generates `docs/openapi.json` from the route table and the protocol's types, and fails if the file has drifted.
//! `UPDATE_GENERATED=1 cargo test --test openapi` rewrites it.
#![cfg(test)]

use baton::api::routes::{Admin, Operation, Public, ROUTES, User};
use baton_protocol::admin::*;
use baton_protocol::ai_sdk::messages::MessageList;
use baton_protocol::ai_sdk::request::ChatRequest;
use baton_protocol::error::ErrorReply;
use baton_protocol::event::Event;
use baton_protocol::replies::*;
use baton_protocol::requests::{AnswersRequest, RenameRequest, TurnRequest};
use baton_protocol::verify::{CompareLine, DoctorReport, DoctorRequest};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

const JSON: &str = "application/json";
const SSE: &str = "text/event-stream";
const LINES: &str = "application/x-ndjson";
const PAGE: &[&str] = &["limit", "cursor"];
const HISTORY: &[&str] = &["limit", "before", "branch"];

struct Types {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

#[derive(Default)]
struct Description {
    summary: &'static str,
    body: Option<Value>,
    /// None for 204.
    reply: Option<Value>,
    query: &'static [&'static str],
    headers: &'static [&'static str],
    may_be_empty: bool,
}

impl Types {
    fn body<T: JsonSchema>(&mut self) -> Option<Value> {
        Some(json!({ JSON: { "schema": self.requests.subschema_for::<T>() } }))
    }

    fn reply<T: JsonSchema>(&mut self, media_types: &[&str]) -> Option<Value> {
        let schema = json!({ "schema": self.replies.subschema_for::<T>() });
        Some(media_types.iter().map(|name| (name.to_string(), schema.clone())).collect())
    }

    fn json<T: JsonSchema>(&mut self, summary: &'static str) -> Description {
        Description { summary, reply: self.reply::<T>(&[JSON]), ..Description::default() }
    }

    fn turn<T: JsonSchema>(&mut self, summary: &'static str, headers: &'static [&'static str]) -> Description {
        Description {
            summary,
            body: self.body::<T>(),
            reply: self.reply::<Event>(&[SSE, JSON]),
            headers,
            ..Description::default()
        }
    }

    fn describe(&mut self, operation: Operation) -> Description {
        let opaque = |summary, media_type: &str| Description {
            summary,
            reply: Some(json!({ media_type: {} })),
            ..Description::default()
        };
        let empty = |summary| Description { summary, ..Description::default() };
        match operation {
            Operation::Public(Public::Health) => self.json::<Health>("Check the configuration"),
            Operation::Public(Public::IssueVisitorToken) => self.json::<VisitorToken>("Get or renew a visitor's token"),
            Operation::User(User::ListAgents) => self.json::<AgentList>("List the agents that the caller may use"),
            Operation::User(User::ListConversations) | Operation::Admin(Admin::ListUserConversations) => {
                Description { query: PAGE, ..self.json::<ConversationList>("List conversations by last activity") }
            }
            Operation::User(User::ReadHistory) | Operation::Admin(Admin::ReadUserHistory) => {
                Description { query: HISTORY, ..self.json::<History>("Read a page of history") }
            }
            Operation::User(User::Rename) => {
                Description { body: self.body::<RenameRequest>(), ..self.json::<ConversationSummary>("Set the title") }
            }
            Operation::User(User::Delete) => empty("Delete a conversation"),
            Operation::User(User::StartTurn) => self.turn::<TurnRequest>("Start a turn", &["Idempotency-Key"]),
            Operation::User(User::ReadEvents) => Description {
                reply: self.reply::<Event>(&[SSE]),
                headers: &["Last-Event-ID"],
                may_be_empty: true,
                ..empty("Follow or replay a turn")
            },
            Operation::User(User::CancelTurn) => self.json::<Event>("Cancel a turn"),
            Operation::User(User::AnswerTurn) | Operation::Admin(Admin::AnswerReview) => {
                self.turn::<AnswersRequest>("Answer a waiting turn", &["Last-Event-ID"])
            }
            Operation::User(User::ReadFile) => opaque("Fetch a file", "*/*"),
            Operation::User(User::ChatSend) => {
                Description { body: self.body::<ChatRequest>(), ..opaque("The api URL of useChat", SSE) }
            }
            Operation::User(User::ChatResume) => {
                Description { may_be_empty: true, ..opaque("Resume, for useChat", SSE) }
            }
            Operation::User(User::ChatMessages) => {
                Description { query: HISTORY, ..self.json::<MessageList>("History, for useChat") }
            }
            Operation::User(User::ChatStop) => empty("Cancel the open turn, for useChat"),
            Operation::Admin(Admin::ReadConfig) => self.json::<ConfigReport>("Read the configuration in force"),
            Operation::Admin(Admin::ListPointers) => Description {
                query: &["limit", "cursor", "user", "issuer"],
                ..self.json::<PointerList>("List pointers from KV")
            },
            Operation::Admin(Admin::ReadPointer) => self.json::<PointerRecord>("Read a pointer from KV"),
            Operation::Admin(Admin::SetSettings) => Description {
                body: self.body::<ConversationSettings>(),
                ..self.json::<PointerRecord>("Set a conversation's own instructions and tool policy")
            },
            Operation::Admin(Admin::ReadTrace) => self.json::<Trace>("Trace a turn"),
            Operation::Admin(Admin::ListReviews) => {
                Description { query: PAGE, ..self.json::<ReviewList>("List calls that wait for review") }
            }
            Operation::Admin(Admin::ReadUsage) => Description {
                query: &["from", "to", "agent", "user", "issuer", "limit", "cursor"],
                ..self.json::<UsageReport>("Read usage by day, agent and user")
            },
            Operation::Admin(Admin::ExportUser) => opaque("Export all that is stored of a user", LINES),
            Operation::Admin(Admin::EraseUser) => self.json::<Erasure>("Erase a user"),
            Operation::Admin(Admin::Doctor) => Description {
                body: self.body::<DoctorRequest>(),
                ..self.json::<DoctorReport>("Probe an agent's provider")
            },
            Operation::Admin(Admin::Compare) => Description {
                body: Some(json!({ LINES: {} })),
                reply: self.reply::<CompareLine>(&[LINES]),
                query: &["a", "b"],
                ..empty("Send cases through two agents")
            },
        }
    }

    fn operation(&mut self, path: &str, operation: Operation) -> Value {
        let Description { summary, body, reply, query, headers, may_be_empty } = self.describe(operation);
        let parameter = |place: &str, name: &str| json!({ "in": place, "name": name, "required": place == "path", "schema": { "type": "string" } });
        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Vec<_> = (in_path.map(|name| parameter("path", name)))
            .chain(
                query.iter().chain(path.contains("{user}").then_some(&"issuer")).map(|name| parameter("query", name)),
            )
            .chain(headers.iter().map(|name| parameter("header", name)))
            .collect();
        let mut responses =
            json!({ "default": { "description": "An error", "content": self.reply::<ErrorReply>(&[JSON]) } });
        if reply.is_none() || may_be_empty {
            responses["204"] = json!({ "description": "Nothing to send" });
        }
        if let Some(content) = reply {
            responses["200"] = json!({ "description": "Success. For a stream, the schema is that of each event or line.", "content": content });
        }
        let (name, security) = match operation {
            Operation::Public(name) => (format!("{name:?}"), json!([])),
            Operation::User(name) => (format!("{name:?}"), json!([{ "user": [] }])),
            Operation::Admin(name) => (format!("{name:?}"), json!([{ "admin": [] }])),
        };
        let mut described = json!({ "operationId": name, "summary": summary, "security": security, "parameters": parameters, "responses": responses });
        if let Some(content) = body {
            described["requestBody"] = json!({ "required": true, "content": content });
        }
        described
    }
}

fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut types =
        Types { requests: settings.clone().for_deserialize().into(), replies: settings.for_serialize().into() };
    let mut paths = json!({});
    for (method, path, operation) in ROUTES {
        paths[path][method.to_lowercase()] = types.operation(path, *operation);
    }
    let mut schemas: Map<_, _> = types.requests.take_definitions(true);
    schemas.extend(types.replies.take_definitions(true));
    schemas.sort_keys();
    let bearer = json!({ "type": "http", "scheme": "bearer" });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Baton", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "securitySchemes": { "user": bearer, "admin": bearer }, "schemas": schemas },
    })
}

#[test]
fn the_openapi_document_is_current() {
    let (path, document) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json"), format!("{:#}\n", document()));
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(path, &document).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == document;
    assert!(is_current, "docs/openapi.json has drifted. Run: UPDATE_GENERATED=1 cargo test --test openapi");
}
