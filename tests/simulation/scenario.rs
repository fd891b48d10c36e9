//! One run: a configuration, some weather, and a user who does all the things that users do.

use std::collections::BTreeSet;
use std::rc::Rc;

use baton_protocol::event::{Event, Need, Status, WaitingCall};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::checks;
use crate::client::{ADMIN_CHAT, ADMIN_TOKEN, CHAT, Client, SECRET, Tab};
use crate::clock::OUTSIDE;
use crate::provider::{POISON, Provider, markers};
use crate::world::{Weather, World};

/// Returns what happened in it.
pub fn run(seed: u64) -> BTreeSet<String> {
    let mut random = Rng::with_seed(seed);
    let variables = configuration(&mut random);
    let mut rate = |choices: [u32; 4]| random.choice(choices).unwrap();
    let weather = Weather {
        crashes: rate([0, 20, 80, 250]),
        write_failures: rate([0, 0, 0, 30]),
        provider: rate([0, 100, 250, 600]),
        tools: rate([0, 0, 200, 500]),
        kv: rate([0, 0, 200, 500]),
        ledgers: rate([0, 0, 0, 200]),
    };
    let window = if random.u8(..4) == 0 { 16 } else { usize::MAX };
    let provider = Provider { keeps_responses: random.u8(..6) > 0, window, ..Provider::default() };
    let world = World::new(random, weather, variables, provider);
    world.trace(&format!("{:?} {}", world.weather, world.variables.borrow()["AGENT_CHAT"]));

    let user = Rc::new(User { client: Client::new(&world), tabs: Default::default(), approved: Default::default() });
    play(&world, user.clone().converse());
    world.is_calm.set(true);
    play(&world, user.clone().check());
    if seed.is_multiple_of(3) {
        world.is_calm.set(false);
        play(&world, user.clone().delete());
        checks::nothing_is_left(&world);
    }
    world.end();
    world.happened.take()
}

fn play(world: &Rc<World>, scene: impl Future<Output = ()> + 'static) {
    world.clock.spawn(OUTSIDE, scene);
    world.run();
}

fn configuration(random: &mut Rng) -> Value {
    let parameters = json!({ "type": "object", "properties": { "note": { "type": "string" } }, "required": ["note"] });
    let tool = |name: &str| {
        let http = json!({ "url": format!("http://tools.test/{name}") });
        json!({ "parameters": parameters, "http": http, "idempotent": name == "read", "timeout_ms": 2000 })
    };
    let mut one_in = |count: u8| random.u8(..count) == 0;
    let policies = json!({
        "read": "allow", "write": "allow", "ask": "ask", "review": "review", "client": "allow", "forbidden": "deny", "remote": "ask",
    });
    let mut agent = json!({
        "model": "model",
        "instructions": "Be kind.",
        "tools": policies,
        "max_steps": 4,
        "wait_hours": 0.02,
        "state": if one_in(5) { "replay" } else { "chain" },
        "on_disconnect": if one_in(6) { "cancel" } else { "continue" },
        "compact_at_tokens": if one_in(5) { 60 } else { 100_000 },
        "turn_timeout_ms": if one_in(10) { 12_000 } else { 900_000 },
        "budget": if one_in(4) { json!({ "user_daily_tokens": 10_000_000, "daily_tokens": 10_000_000 }) } else { json!({}) },
    });
    if one_in(3) {
        agent["fallback"] = json!([{ "provider": "backup" }]);
        agent["tools"]["remote"] = "deny".into();
    } else {
        agent["background"] = one_in(4).into();
    }
    json!({
        "AUTH_SECRET": SECRET,
        "ADMIN_TOKEN": ADMIN_TOKEN,
        "API_KEY": "first",
        "PROVIDER_OPENAI": { "base_url": "http://model.test/v1", "key": "API_KEY", "idle_timeout_ms": 5000 },
        "PROVIDER_BACKUP": { "base_url": "http://backup.test/v1", "api": "chat", "idle_timeout_ms": 5000 },
        "TOOL_READ": tool("read"),
        "TOOL_WRITE": tool("write"),
        "TOOL_ASK": tool("ask"),
        "TOOL_REVIEW": tool("review"),
        "TOOL_FORBIDDEN": tool("forbidden"),
        "TOOL_CLIENT": { "parameters": parameters, "client": true },
        "TOOL_REMOTE": { "hosted": { "type": "mcp", "server_url": "http://mcp.test" } },
        "AGENT_CHAT": agent,
    })
}

struct User {
    client: Client,
    /// One for each turn, in order.
    tabs: std::cell::RefCell<Vec<Tab>>,
    /// The markers of the calls that were approved.
    approved: std::cell::RefCell<Vec<String>>,
}

impl User {
    async fn converse(self: Rc<Self>) {
        let world = &self.client.world;
        for _ in 0..2 + world.below(5) {
            let mut request = json!({});
            let turns = self.tabs.borrow().len() as u64;
            if turns > 0 && world.fault(150, "branch") {
                request["parent"] =
                    json!(self.tabs.borrow().get(world.below(turns + 1) as usize).and_then(Tab::turn_id));
            }
            let tab = self.take_turn(request).await;
            self.tabs.borrow_mut().push(tab);

            if world.chance(100) {
                world.provider.borrow_mut().stored.clear();
            } else if world.chance(80) {
                world.provider.borrow_mut().reasoning_valid_from = world.clock.now.get();
            } else if world.chance(60) {
                world.redeploy("API_KEY", format!("key{}", world.clock.next_serial()).into());
            }
            world.pause(if world.chance(500) { 0 } else { 3000 }).await;
        }
    }

    async fn take_turn(&self, mut request: Value) -> Tab {
        let (client, world) = (&self.client, &self.client.world);
        let marker = format!("<u{}>", self.tabs.borrow().len());
        request["input"] = format!("{marker}{}", if world.chance(60) { POISON } else { "" }).into();
        request["after"] = json!(self.tabs.borrow().last().and_then(Tab::turn_id));
        let (path, key) = (format!("{CHAT}/turns"), Some(("idempotency-key", marker)));
        let mut tab = Tab::default();
        while tab.events.is_empty() {
            let post = || client.send("POST", &path, key.clone(), &request);
            let reply = if world.chance(150) { futures::join!(post(), post()).0 } else { post().await };
            match reply.status().as_u16() {
                200 => {}
                409 => {
                    world.pause(5000).await;
                    continue;
                }
                status => panic!("a turn was refused with {status}"),
            }
            if world.chance(150) {
                self.cancel_soon();
            }
            tab.read(world, reply.into_body()).await;
        }

        let turn_id = tab.turn_id().unwrap().to_owned();
        // Now and then the user walks away, and the turn must end without them.
        while !world.chance(100) {
            tab.follow(client, &turn_id).await;
            let Some(Event::TurnWaiting { calls, .. }) = tab.events.last().cloned() else { break };
            self.answer(&turn_id, &calls[world.below(calls.len() as u64) as usize]).await;
        }
        tab
    }

    fn cancel_soon(&self) {
        let (client, number) = (self.client.clone(), self.tabs.borrow().len() + 1);
        self.client.world.clock.spawn(OUTSIDE, async move {
            client.world.pause(1500).await;
            let history = client.get(CHAT).await;
            let turn_id = history["turns"].as_array().unwrap().last().unwrap()["turn_id"].as_str().unwrap();
            if turn_id.starts_with(&format!("turn_{number}_")) {
                let (status, ended) = client.call("POST", &format!("{CHAT}/turns/{turn_id}/cancel"), Value::Null).await;
                assert_eq!((status, &ended["type"]), (200, &json!("turn.ended")));
            }
        });
    }

    async fn answer(&self, turn_id: &str, call: &WaitingCall) {
        let world = &self.client.world;
        let post = async |chat: &str, answer: &Value| {
            let path = format!("{chat}/turns/{turn_id}/answers");
            self.client.send("POST", &path, None, &json!({ "answers": [answer] })).await.status().as_u16()
        };
        let approved = !world.chance(300);
        let answer = match call.needs {
            Need::Output => json!({ "call_id": call.call_id, "output": "from the browser" }),
            _ => json!({ "call_id": call.call_id, "approved": approved }),
        };
        if call.needs == Need::Review {
            assert_eq!(post(CHAT, &answer).await, 409, "the user answered a review");
        }
        if approved {
            self.approved.borrow_mut().extend(markers(&call.arguments.to_string()));
        }
        let chat = if call.needs == Need::Review { ADMIN_CHAT } else { CHAT };
        assert!(matches!(post(chat, &answer).await, 200 | 409));
        if world.chance(200) {
            assert_eq!(post(chat, &answer).await, 409, "an answer was taken twice");
        }
    }

    async fn check(self: Rc<Self>) {
        let (client, world) = (&self.client, &self.client.world);
        let stored = world.disk.borrow().current.rows.clone();
        let turns = stored.iter().filter(|(key, _)| key.starts_with("turn/"));
        let is_open = |row: &[u8]| serde_json::from_slice::<Value>(row).unwrap()["turn"]["phase"]["ended"].is_null();
        assert!(turns.clone().all(|(_, row)| !is_open(row)), "a turn did not end by itself");
        assert_eq!(turns.count(), self.tabs.borrow().len(), "one request made two turns");
        checks::copies_agree(client).await;

        let next = self.take_turn(json!({})).await;
        assert!(
            matches!(next.events.last(), Some(Event::TurnEnded { status: Status::Completed, .. })),
            "the next turn did not succeed"
        );
        let mut tabs = self.tabs.take();
        tabs.push(next);
        let approved = self.approved.take();
        checks::turns_hold(client, tabs, &approved).await;
    }

    async fn delete(self: Rc<Self>) {
        let (client, world) = (&self.client, &self.client.world);
        world.note("deleted");
        let turn = client.send("POST", &format!("{CHAT}/turns"), None, &json!({ "input": "<u99>" })).await;
        world.pause(2000).await;
        assert!(matches!(client.call("DELETE", CHAT, Value::Null).await.0, 204 | 404));
        assert_eq!(client.call("GET", CHAT, Value::Null).await.0, 404);
        drop(turn);
        let holds_text =
            world.disk.borrow().current.rows.values().any(|row| !markers(&String::from_utf8_lossy(row)).is_empty());
        assert!(!holds_text, "text outlived the deletion");
    }
}
