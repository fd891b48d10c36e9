//! Users and visitors, who keep several conversations going at once.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use baton::platform::http::Incoming;
use baton_protocol::identity::Identity;
use serde_json::{Value, json};

use super::provider::{JUNK, WORD};
use super::run::Scene;
use crate::client::Client;
use crate::clock::HOUR;
use crate::objects::Name;
use crate::world::World;

#[derive(Clone)]
pub struct Person {
    pub subject: String,
    pub client: Client,
}

impl Person {
    pub fn new(world: &Rc<World>, subject: String) -> Self {
        let is_visitor = subject.starts_with("visitor:");
        let client = if is_visitor { Client::visitor(world, &subject) } else { Client::signed_in(world, &subject, 0) };
        Self { subject, client }
    }

    pub fn key(&self) -> String {
        Identity::new("", &self.subject).key()
    }

    fn conversation(&self, id: &str) -> Name {
        Name::Conversation(format!("{}:{id}", self.key()))
    }

    pub async fn post(&self, id: &str, input: Value) -> Option<Incoming> {
        self.client.send_once("POST", &format!("/v1/conversations/{id}/turns"), None, &json!({ "input": input })).await
    }

    /// A message that is sent through `useChat` supersedes a running turn, where any other is refused.
    async fn send(&self, id: &str, parts: Vec<Value>) -> Option<Incoming> {
        let world = &self.client.world;
        if world.below(2) == 0 {
            return self.post(id, parts.into()).await;
        }
        let message = json!({ "id": format!("m{}", world.clock.next_serial()), "role": "user", "parts": parts });
        let request = json!({ "id": id, "messages": [message], "trigger": "submit-message" });
        self.client.send_once("POST", "/v1/ai-sdk/chat", None, &request).await
    }

    /// Carries on one conversation. Its id may be used again after it has been deleted.
    pub async fn converse(self, scene: Rc<Scene>, id: String) {
        let world = &scene.world;
        let mut was_deleted = false;
        for _ in 0..1 + world.below(6) {
            world.pause(world.pick(&[0, 1000, 10_000, 60_000])).await;
            if world.chance(25) {
                world.clock.sleep(world.pick(&[HOUR / 3, 2 * HOUR])).await;
                world.note("lease lapsed");
            }
            let (reply, ()) = futures::join!(self.send(&id, message(world)), self.perhaps_stop(world, &id));
            let Some(mut reply) = reply else { continue };
            if reply.status() == 200 && was_deleted {
                world.note("id used again");
            }
            // Now and then the user does not wait for the answer, and their next message or deletion ends it.
            if reply.status() != 200 || !world.chance(250) {
                let text = reply.body_mut().read(usize::MAX).await.unwrap_or_default();
                self.note_reply(world, reply.status().as_u16(), &String::from_utf8_lossy(&text));
            } else {
                world.pause(1500).await;
            }
            if world.chance(120) {
                self.delete(&scene, &id).await;
                was_deleted = true;
            }
        }
    }

    async fn perhaps_stop(&self, world: &World, id: &str) {
        if !world.chance(250) {
            return;
        }
        world.pause(world.pick(&[40, 500, 4000])).await;
        let object = world.object(&self.conversation(id));
        if object.rows("turn/").iter().any(|row| row["turn"]["phase"]["preparing"].is_object()) {
            world.note("stopped during a reservation");
        }
        self.client.send_once("POST", &format!("/v1/ai-sdk/chat/{id}/stop"), None, &Value::Null).await;
    }

    async fn delete(&self, scene: &Scene, id: &str) {
        let path = format!("/v1/conversations/{id}");
        let (_, history) = self.client.call("GET", &path, Value::Null).await;
        let turns = history["turns"].as_array().map_or(0, Vec::len) as u64;
        *scene.deleted_turns.borrow_mut().entry(self.subject.clone()).or_default() += turns;
        let name = self.conversation(id);
        if scene.bill.0.borrow().iter().any(|line| line.conversation == name && !line.is_over.get()) {
            scene.world.note("deleted during a request");
        }
        assert!(matches!(self.client.call("DELETE", &path, Value::Null).await.0, 204 | 404));
        scene.world.note("deleted");
    }

    fn note_reply(&self, world: &World, status: u16, text: &str) {
        assert!(matches!(status, 200 | 409 | 413 | 429), "a message was refused with {status}: {text}");
        let signs = [
            ("\"status\":\"completed\"", "completed"),
            ("\"reason\":\"user\"", "stopped"),
            ("Your token budget", "user's budget used up"),
            ("This agent's token budget", "shared budget used up"),
            ("Other answers are using", "budget busy"),
            ("Your files may take", "storage quota reached"),
        ];
        signs.iter().filter(|(sign, _)| text.contains(sign)).for_each(|(_, what)| world.note(what));
        let is_visitor = self.subject.starts_with("visitor:");
        if status == 200 && text.contains("budget_exceeded") {
            world.note("refused within a turn");
        } else if is_visitor && text.contains("This agent's token budget") {
            world.note("visitors refused");
        } else if !is_visitor && status == 200 && world.happened.borrow().contains("visitors refused") {
            world.note("signed-in user served after visitors were refused");
        }
    }
}

fn message(world: &World) -> Vec<Value> {
    let text = json!({ "type": "text", "text": WORD.repeat(world.pick(&[5, 5, 100, 700, 2500])) });
    if !world.chance(120) {
        return vec![text];
    }
    let filename = if world.chance(200) { JUNK } else { "report.pdf" };
    let data = BASE64_STANDARD.encode(format!("%PDF-{}", "0".repeat(world.below(500) as usize)));
    let url = format!("data:application/pdf;base64,{data}");
    vec![text, json!({ "type": "file", "filename": filename, "url": url })]
}
