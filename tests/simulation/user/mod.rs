//! A user who does all the things that users do: sends, edits, regenerates, retries, stops, answers and walks away.

mod answers;
mod native;
mod use_chat;

use std::collections::BTreeSet;
use std::rc::Rc;

use baton::platform::http::{Incoming, header};
use baton_protocol::event::{Event, Status};
use serde_json::{Value, json};

use crate::checks::shown::{fold, text_of};
use crate::client::{CHAT, Client, Tab};
use crate::clock::OUTSIDE;
use crate::configuration::RESUME_SECONDS;
use crate::markers::{FILTERED, POISON};
use crate::operator;
use crate::world::World;

#[derive(Clone)]
pub struct Message {
    pub text: String,
    /// This is the name of the attached file.
    attachment: Option<String>,
    /// A message that is sent through `useChat` has an id, which it keeps when it is edited or regenerated.
    use_chat_id: Option<String>,
    pub parent: Option<usize>,
    /// This turn had the message before it was edited or sent again.
    replaces: Option<usize>,
}

/// This is all that the user knows of one turn.
pub struct SentTurn {
    pub message: Message,
    pub id: String,
    pub tab: Tab,
    /// These are the markers of the calls that the user or the operator approved.
    pub approved: BTreeSet<String>,
    /// `useChat` showed this text when its first stream finished.
    use_chat_text: String,
    is_verified: bool,
}

pub struct User {
    world: Rc<World>,
    pub turns: Vec<SentTurn>,
}

impl User {
    pub fn new(world: &Rc<World>) -> Self {
        Self { world: world.clone(), turns: Vec::new() }
    }

    /// This client speaks for the turn that is about to begin.
    fn client(&self) -> Client {
        Client::for_turn(&self.world, self.turns.len())
    }

    pub async fn converse(&mut self) {
        let world = self.world.clone();
        for _ in 0..2 + world.below(5) {
            self.take_turn(self.choose_message()).await;
            if world.chance(100) {
                world.note("provider forgot");
                world.provider.borrow_mut().stored.clear();
            } else if world.chance(80) {
                world.provider.borrow_mut().reasoning_valid_from = world.clock.now.get();
            } else if world.chance(60) {
                world.note("key changed");
                world.redeploy(|variables| variables["API_KEY"] = format!("key{}", world.clock.next_serial()).into());
            }
            if world.erases_text() && world.chance(400) {
                self.stay_away(2000 * RESUME_SECONDS).await;
            }
            world.pause(if world.chance(500) { 0 } else { 3000 }).await;
        }
        self.stay_away(0).await;
    }

    pub fn new_message(&self) -> Message {
        let (world, number) = (&self.world, self.turns.len());
        let offence = if world.chance(110) { world.pick(&[POISON, FILTERED]) } else { "" };
        Message {
            text: format!("<u{number}>{offence}"),
            attachment: world.fault(120, "attachment").then(|| format!("<f{number}>.pdf")),
            use_chat_id: world.fault(250, "useChat").then(|| format!("message{number}")),
            parent: number.checked_sub(1),
            replaces: None,
        }
    }

    fn choose_message(&self) -> Message {
        let (world, new) = (&self.world, self.new_message());
        let Some(latest) = new.parent else { return new };
        let any = world.below(self.turns.len() as u64) as usize;
        let replaced = if world.chance(300) { any } else { latest };
        let again = |turn: usize| Message { replaces: Some(turn), ..self.turns[turn].message.clone() };
        let has_failed =
            matches!(self.turns[latest].tab.events.last(), Some(Event::TurnEnded { status: Status::Failed, .. }));
        if has_failed && world.fault(500, "retry") {
            again(latest)
        } else if world.fault(130, "regenerate") {
            again(replaced)
        } else if world.fault(130, "edit") {
            Message { text: new.text, attachment: new.attachment, ..again(replaced) }
        } else if world.fault(100, "branch") {
            Message { parent: Some(any), ..new }
        } else {
            new
        }
    }

    pub async fn take_turn(&mut self, message: Message) {
        let client = self.client();
        let mut turn = SentTurn {
            message,
            id: String::new(),
            tab: Tab::default(),
            approved: BTreeSet::new(),
            use_chat_text: String::new(),
            is_verified: false,
        };
        match turn.message.use_chat_id {
            Some(_) => use_chat::send(self, &mut turn).await,
            None => native::send(self, &mut turn).await,
        }
        // Now and then the user walks away, and the turn must end without them.
        while !self.world.chance(100) {
            turn.tab.follow(&client, &turn.id).await;
            let Some(Event::TurnWaiting { calls, .. }) = turn.tab.events.last().cloned() else { break };
            answers::run_browser_tools(&self.world, self.turns.len(), &calls);
            answers::give(&client, &mut turn, &self.world.pick(&calls)).await;
        }
        self.turns.push(turn);
    }

    /// Gives the reply if it began a turn. Otherwise this waits until it is worth sending the message again.
    async fn admitted(&mut self, reply: Incoming) -> Option<Incoming> {
        match reply.status().as_u16() {
            200 => {
                if self.world.chance(150) {
                    self.stop_soon();
                }
                return Some(reply);
            }
            409 => self.world.pause(10_000).await,
            429 => {
                self.world.note("budget refused a message");
                let seconds: u64 = header(reply.headers(), "retry-after").unwrap().parse().unwrap();
                self.stay_away(1000 * seconds.max(600)).await;
                // A message may be larger than a whole day's budget, and only the operator can help with that.
                if self.world.below(3) == 0 {
                    operator::double_budget(&self.world);
                }
            }
            status => panic!("a turn was refused with {status}"),
        }
        None
    }

    fn stop_soon(&self) {
        let (client, number) = (self.client(), self.turns.len());
        self.world.clock.spawn(OUTSIDE, async move {
            client.world.pause(client.world.pick(&[0, 1500])).await;
            if let Some(turn_id) = latest_turn_if_numbered(&client, number).await {
                let (status, ended) = client.call("POST", &format!("{CHAT}/turns/{turn_id}/cancel"), Value::Null).await;
                assert_eq!((status, &ended["type"]), (200, &json!("turn.ended")));
            }
        });
    }

    /// The checks need every event, so the user reads them first if they would be erased meanwhile.
    async fn stay_away(&mut self, milliseconds: u64) {
        if self.world.erases_text() {
            self.read_to_the_end().await;
        }
        self.world.clock.sleep(milliseconds).await;
    }

    /// Brings each tab to the end of its turn, and compares it with a new tab that replays the turn.
    pub async fn read_to_the_end(&mut self) {
        let client = self.client();
        for turn in self.turns.iter_mut().filter(|turn| !turn.is_verified) {
            turn.tab.follow(&client, &turn.id).await;
            while !turn.tab.has_ended() {
                client.world.clock.sleep(30_000).await;
                turn.tab.follow(&client, &turn.id).await;
            }
            let mut replay = Tab::default();
            replay.follow(&client, &turn.id).await;
            let events = fold(&replay.events);
            assert_eq!(fold(&turn.tab.events), events, "a tab that followed the turn differs from one that replays it");
            assert!(text_of(&events).starts_with(&turn.use_chat_text), "useChat showed {}", turn.use_chat_text);
            turn.is_verified = true;
        }
    }
}

/// Gives the id of the conversation's latest turn, if that turn has this number.
async fn latest_turn_if_numbered(client: &Client, number: usize) -> Option<String> {
    let history = client.get(&format!("{CHAT}?limit=1")).await;
    let id = history["turns"][0]["turn_id"].as_str()?;
    id.starts_with(&format!("turn_{}_", number + 1)).then(|| id.to_owned())
}
