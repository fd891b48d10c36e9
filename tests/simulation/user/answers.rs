//! Answers a waiting call, as the user, the browser or the operator.

use baton_protocol::event::{Need, WaitingCall};
use serde_json::{Value, json};

use super::{SentTurn, use_chat};
use crate::client::{ADMIN_CHAT, CHAT, Client};
use crate::markers::markers;
use crate::tools::Effect;
use crate::world::World;

/// A browser runs its tools as soon as it is asked for their outputs, and runs each only once.
pub fn run_browser_tools(world: &World, turn: usize, calls: &[WaitingCall]) {
    let mut effects = world.effects.borrow_mut();
    for waiting in calls.iter().filter(|call| call.needs == Need::Output) {
        let call = markers(waiting.arguments.text()).concat();
        if !effects.iter().any(|effect| effect.turn == turn && effect.call == call) {
            effects.push(Effect { turn, call, policy: "allow".to_owned() });
        }
    }
}

pub async fn give(client: &Client, turn: &mut SentTurn, call: &WaitingCall) {
    let world = &client.world;
    let marker = markers(call.arguments.text()).concat();
    let mut answer = json!({ "call_id": call.call_id });
    if call.needs == Need::Output {
        answer["output"] = format!("<r{}>", world.clock.next_serial()).into();
    } else if world.chance(300) {
        answer["approved"] = false.into();
    } else {
        answer["approved"] = true.into();
        turn.approved.insert(marker);
    }

    let post = async |path: &str, body: &Value| client.send("POST", path, None, body).await.status().as_u16();
    let mut path = format!("{CHAT}/turns/{}/answers", turn.id);
    let mut body = json!({ "answers": [answer] });
    if call.needs == Need::Review {
        assert_eq!(post(&path, &body).await, 409, "the user answered a review");
        path = path.replace(CHAT, ADMIN_CHAT);
    } else if turn.message.use_chat_id.is_some() {
        world.note("useChat answered a call");
        path = use_chat::ROUTE.to_owned();
        body = json!({ "id": "chat", "messages": [{ "id": turn.id, "role": "assistant", "parts": [part(call, &answer)] }] });
    }
    assert!(matches!(post(&path, &body).await, 200 | 409));
    if world.chance(200) {
        assert_eq!(post(&path, &body).await, 409, "an answer was taken twice");
    }
}

/// Gives an answer the form that it has in a `useChat` message.
fn part(call: &WaitingCall, answer: &Value) -> Value {
    let mut part = json!({ "type": format!("tool-{}", call.name), "toolCallId": call.call_id });
    if call.needs == Need::Output {
        part["state"] = "output-available".into();
        part["output"] = answer["output"].clone();
    } else {
        part["state"] = "approval-responded".into();
        part["approval"] = json!({ "id": call.call_id, "approved": answer["approved"] });
    }
    part
}
