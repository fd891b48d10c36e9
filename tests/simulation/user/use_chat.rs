//! Sends a message as the AI SDK's `useChat` does.

use baton::platform::http::Incoming;
use serde_json::{Value, json};

use super::{Message, SentTurn, User, latest_turn_if_numbered};
use crate::markers::attachment_url;

pub const ROUTE: &str = "/v1/ai-sdk/chat";

pub async fn send(user: &mut User, turn: &mut SentTurn) {
    let (client, number) = (user.client(), user.turns.len());
    let request = request(user, &turn.message);
    let is_new = turn.message.replaces.is_none();
    while turn.id.is_empty() {
        if let Some(reply) = client.send_once("POST", ROUTE, None, &request).await
            && let Some(reply) = user.admitted(reply).await
        {
            let chunks = chunks_of(reply).await;
            turn.id = turn_id(&chunks).unwrap_or_default().to_owned();
            turn.use_chat_text = finished_text(&chunks);
        }
        if turn.id.is_empty() {
            client.world.pause(1000).await;
            // Only a new message is safe to send twice. After any other, the user looks at what became of it.
            if !is_new {
                turn.id = latest_turn_if_numbered(&client, number).await.unwrap_or_default();
            }
        }
    }
    if !is_new {
        client.world.note(&format!("useChat replaced a turn by {}", request["trigger"].as_str().unwrap()));
    } else if client.world.fault(300, "useChat repeated a message") {
        let reply = client.send("POST", ROUTE, None, &request).await;
        assert_eq!(reply.status(), 200, "a repeated message was refused");
        assert!(turn_id(&chunks_of(reply).await).is_none_or(|id| id == turn.id), "a repeated message made a turn");
    }
}

fn request(user: &User, message: &Message) -> Value {
    let mut parts = vec![json!({ "type": "text", "text": message.text })];
    if let Some(filename) = &message.attachment {
        let url = attachment_url(filename);
        parts.push(json!({ "type": "file", "mediaType": "application/pdf", "filename": filename, "url": url }));
    }
    let answer = message.parent.map(|parent| json!({ "id": user.turns[parent].id, "role": "assistant", "parts": [] }));
    let question = json!({ "id": message.use_chat_id, "role": "user", "parts": parts });
    let messages: Vec<_> = answer.into_iter().chain([question]).collect();
    let mut request = json!({ "id": "chat", "messages": messages, "trigger": "submit-message", "resetStep": true });
    match message.replaces.map(|replaced| &user.turns[replaced].message) {
        Some(earlier) if earlier.text == message.text => request["trigger"] = "regenerate-message".into(),
        Some(_) => request["messageId"] = json!(message.use_chat_id),
        None => {}
    }
    request
}

/// Gives the chunks that arrive before the stream ends or breaks.
async fn chunks_of(reply: Incoming) -> Vec<Value> {
    let mut body = reply.into_body();
    let mut bytes = Vec::new();
    loop {
        body.gathered(1).await;
        let Ok(Some(more)) = body.0.take() else { break };
        bytes.extend(more);
    }
    let text = String::from_utf8(bytes).unwrap();
    text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
}

fn turn_id(chunks: &[Value]) -> Option<&str> {
    chunks.first()?["messageId"].as_str()
}

/// A stream that broke off may show a step that was discarded later, so only one that finished gives any text.
fn finished_text(chunks: &[Value]) -> String {
    let mut text = String::new();
    let mut step_start = 0;
    for chunk in chunks {
        match chunk["type"].as_str().unwrap() {
            "start-step" => step_start = text.len(),
            "reset-step" => text.truncate(step_start),
            "text-delta" => text.push_str(chunk["delta"].as_str().unwrap()),
            "finish" => return text,
            _ => {}
        }
    }
    String::new()
}
