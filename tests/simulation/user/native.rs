//! Sends a message through Baton's own API.

use baton_protocol::event::Event;
use serde_json::{Value, json};

use super::{Message, SentTurn, User};
use crate::client::CHAT;
use crate::markers::{FILTERED, POISON, attachment_url};

pub async fn send(user: &mut User, turn: &mut SentTurn) {
    let (client, number) = (user.client(), user.turns.len());
    let id_of = |index: Option<usize>| json!(index.map(|index| &user.turns[index].id));
    let mut request = json!({ "input": input(user, &turn.message), "after": id_of(number.checked_sub(1)) });
    if turn.message.parent != number.checked_sub(1) {
        request["parent"] = id_of(turn.message.parent);
    }
    let path = format!("{CHAT}/turns");
    let post = || client.send("POST", &path, Some(("idempotency-key", format!("key{number}"))), &request);
    while turn.tab.events.is_empty() {
        let reply = if client.world.chance(150) { futures::join!(post(), post()).0 } else { post().await };
        if let Some(reply) = user.admitted(reply).await {
            turn.tab.read(&client.world, reply.into_body()).await;
        }
    }
    turn.id = turn.tab.turn_id().unwrap().to_owned();
}

fn input(user: &User, message: &Message) -> Value {
    let Some(filename) = &message.attachment else { return json!(message.text) };
    // A message that is sent again names its file by id, unless the file may have been erased. The
    // files of a rejected message are erased at once.
    let is_offensive = message.text.contains(POISON) || message.text.contains(FILTERED);
    let may_be_erased = user.world.erases_text() || is_offensive || user.world.provider.borrow().window < usize::MAX;
    let earlier = message.replaces.map(|index| &user.turns[index]);
    let unchanged = earlier.filter(|earlier| earlier.message.text == message.text && !may_be_erased);
    if let Some(Event::TurnStarted { input, .. }) = unchanged.and_then(|earlier| earlier.tab.events.first()) {
        return json!(input);
    }
    json!([
        { "type": "text", "text": message.text },
        { "type": "file", "filename": filename, "url": attachment_url(filename) },
    ])
}
