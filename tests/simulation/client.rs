//! A browser and an operator, who know Baton only by its HTTP API.

use std::rc::Rc;

use baton::access::token::issue_visitor;
use baton::api::{self, Handling};
use baton::platform::Host;
use baton::platform::http::{Body, Incoming, Outgoing, Payload, set_header};
use baton_protocol::event::Event;
use baton_protocol::ids::EventId;
use baton_protocol::time::Instant;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::host::{FakeHost, request};
use crate::world::World;

pub const SECRET: &str = "simulation-0123456789abcdef0123456789";
pub const ADMIN_TOKEN: &str = "simulation-admin-0123456789abcdef0123";
pub const CHAT: &str = "/v1/conversations/chat";
pub const ADMIN_CHAT: &str = "/v1/admin/users/user/conversations/chat";

#[derive(Clone)]
pub struct Client {
    pub world: Rc<World>,
    token: String,
}

impl Client {
    pub fn new(world: &Rc<World>) -> Self {
        Self::for_turn(world, 0)
    }

    /// The token names the turn, and the agent passes that on to the provider and the tools.
    pub fn for_turn(world: &Rc<World>, turn: usize) -> Self {
        Self::signed_in(world, "user", turn)
    }

    pub fn visitor(world: &Rc<World>, subject: &str) -> Self {
        let issued = issue_visitor(SECRET, subject, Instant(world.clock.now.get())).unwrap();
        Self { world: world.clone(), token: issued.token }
    }

    pub fn signed_in(world: &Rc<World>, subject: &str, turn: usize) -> Self {
        let claims = json!({ "sub": subject, "exp": 4_000_000_000_u64, "turn": turn.to_string() });
        let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
        Self { world: world.clone(), token: jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap() }
    }

    /// Repeats the request for as long as the service is unavailable.
    pub async fn send(&self, method: &str, path: &str, header: Option<(&str, String)>, body: &Value) -> Incoming {
        loop {
            match self.send_once(method, path, header.clone(), body).await {
                Some(reply) => return reply,
                None => self.world.pause(1000).await,
            }
        }
    }

    /// Gives None if the service is unavailable. The request may have taken effect even so.
    pub async fn send_once(
        &self,
        method: &str,
        path: &str,
        header: Option<(&str, String)>,
        body: &Value,
    ) -> Option<Incoming> {
        let host = Rc::new(FakeHost::outside(&self.world));
        let token = if path.starts_with("/v1/admin") { ADMIN_TOKEN } else { &self.token };
        let payload = || Payload::Bytes(body.to_string().into_bytes());
        let url = format!("http://baton.test{path}");
        let mut outgoing = Outgoing { body: payload(), ..Outgoing::new(method.parse().unwrap(), url) };
        for (name, value) in [("authorization", format!("Bearer {token}"))].into_iter().chain(header) {
            set_header(&mut outgoing.headers, name, &value);
        }
        let deployment = self.world.deployment.borrow().clone();
        let reply = match api::handle(host.clone(), deployment, request(outgoing)).await {
            Handling::Reply(response) => Some(host.deliver(response)),
            Handling::Forward(mut forward) => {
                // If the Worker has not read the body, the runtime passes it on.
                if matches!(forward.request.body, Payload::Empty) {
                    forward.request.body = payload();
                }
                host.fetch(forward.request).await.ok()
            }
        };
        self.world.trace(&format!("{method} {path} {body} -> {:?}", reply.as_ref().map(Incoming::status)));
        reply.filter(|reply| !reply.status().is_server_error())
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        loop {
            let mut reply = self.send(method, path, Some(("accept", "application/json".into())), &body).await;
            if let Ok(bytes) = reply.body_mut().read(usize::MAX).await {
                return (reply.status().as_u16(), serde_json::from_slice(&bytes).unwrap_or_default());
            }
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.call("GET", path, Value::Null).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }
}

#[derive(PartialEq)]
pub enum StreamEnd {
    Closed,
    Dropped,
}

/// A tab holds what it has received of one turn, over any number of connections.
#[derive(Default)]
pub struct Tab {
    pub events: Vec<Event>,
    last: Option<EventId>,
}

impl Tab {
    pub fn turn_id(&self) -> Option<&str> {
        match self.events.first()? {
            Event::TurnStarted { turn_id, .. } => Some(turn_id.as_str()),
            other => panic!("a stream began with {other:?}"),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.events.last(), Some(Event::TurnEnded { .. }))
    }

    pub fn cursor(&self) -> Option<(&'static str, String)> {
        self.last.map(|id| ("last-event-id", id.to_string()))
    }

    /// Reads one connection, which drops now and then.
    pub async fn read(&mut self, world: &World, mut body: Body) -> StreamEnd {
        loop {
            body.gathered(1).await;
            let bytes = match body.0.take() {
                Ok(Some(bytes)) => bytes,
                Ok(None) => {
                    assert!(
                        self.has_ended() || matches!(self.events.last(), Some(Event::TurnWaiting { .. })),
                        "a stream closed early"
                    );
                    return StreamEnd::Closed;
                }
                Err(_) => return StreamEnd::Dropped,
            };
            assert_eq!(bytes.len() % 32, 0, "a write was not padded");
            for frame in String::from_utf8(bytes).unwrap().split("\n\n").filter_map(|frame| frame.strip_prefix("id: "))
            {
                world.trace(&frame.replace('\n', " "));
                let (id, data) = frame.split_once("\ndata: ").unwrap();
                let id = EventId::parse(id);
                assert!(id > self.last && !self.has_ended(), "an event was repeated, or followed the end: {frame}");
                self.last = id;
                self.events.push(serde_json::from_str(data).unwrap());
                if world.chance(25) {
                    return StreamEnd::Dropped;
                }
            }
        }
    }

    /// Reconnects until the turn waits or has ended.
    pub async fn follow(&mut self, client: &Client, turn_id: &str) {
        loop {
            let reply =
                client.send("GET", &format!("{CHAT}/turns/{turn_id}/events"), self.cursor(), &Value::Null).await;
            assert!(reply.status().is_success(), "resuming gave {}", reply.status().as_u16());
            if reply.status().as_u16() == 204 || self.read(&client.world, reply.into_body()).await == StreamEnd::Closed
            {
                return;
            }
            client.world.pause(if client.world.chance(200) { 20_000 } else { 300 }).await;
        }
    }
}
