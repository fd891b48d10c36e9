//! A rehearsal is a conversation that is held in memory. It drives the engine as a conversation's object does.

use std::rc::Rc;

use baton_engine::{
    Author, Commit, Effect, Input, MemoryTranscript, Phase, Refusal, Relation, Speaker, Start, Surroundings, Task,
    Trigger, Turn,
};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::event::{CancelReason, Event, Status};
use baton_protocol::identity::Identity;
use baton_protocol::ids::{ConversationId, RequestId};
use baton_protocol::requests;
use baton_protocol::usage::Tokens;
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::Item;
use baton_provider::reply::Reply;
use futures::StreamExt;
use futures::stream::{LocalBoxStream, SelectAll};

use crate::assistant::{self, Arrival, Assistant};
use crate::config::agent::Agent;
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::upstream::stored;

pub struct Rehearsal {
    /// A trial may change this between turns.
    pub assistant: Assistant,
    on_fault: OnFault,
    past: MemoryTranscript,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnFault {
    /// The engine retries and repairs, as it would in a real turn.
    Recover,
    /// The turn stops, unless the provider was merely busy. A repair would hide what doctor is looking for.
    Stop,
}

/// This is what came of one turn.
pub struct Played {
    pub turn: Turn,
    /// These are the events of its commits, so there are no deltas.
    pub events: Vec<Event>,
    pub requests: Vec<Observed>,
}

/// This is what came of one request to the provider.
#[derive(Clone)]
pub struct Observed {
    pub result: Result<Reply, Fault>,
    pub has_streamed: bool,
    pub upstream_request_id: Option<String>,
    /// A pointer to the response would need this key. There is none if the agent never chains.
    pub chain_key: Option<String>,
}

/// A turn that is being played has these.
struct Playing {
    played: Played,
    assistant: Rc<Assistant>,
    tasks: SelectAll<LocalBoxStream<'static, Arrival>>,
}

impl Rehearsal {
    pub fn new(
        host: &Rc<dyn Host>,
        deployment: &Rc<Deployment>,
        agent: &Rc<Agent>,
        user: &str,
        on_fault: OnFault,
    ) -> Self {
        let owner = Identity::new("", user);
        let mut assistant =
            Assistant::new(host.clone(), deployment.clone(), agent.clone(), owner, ConversationId::new(user));
        // A fallback would hide a failure of the model that is being tried.
        assistant.routes.truncate(1);
        assistant.settings.reserved_output = None;
        Self { assistant, on_fault, past: MemoryTranscript::default() }
    }

    /// Plays a turn to its end. Any turn of this rehearsal may be the parent.
    pub async fn play(&mut self, parent: Option<&Turn>, text: &str) -> Result<Played> {
        let assistant = Rc::new(self.assistant.clone());
        let start = Start {
            conversation_id: assistant.conversation_id.clone(),
            nonce: assistant.host.nonce(),
            trigger: Trigger::Message { author: Author::User, id: None },
            request_id: RequestId::default(),
            item: Item::user(text),
            shown: requests::Input::Text(text.to_owned()),
            speaker: Speaker::default(),
            reservation: None,
            parent,
            latest: self.past.latest(),
            relation: Relation::Continues,
        };
        let (turn, commit) = Turn::start(start, self.surroundings(&assistant)).map_err(Refusal::into_error)?;
        let mut playing = Playing {
            played: Played { turn, events: Vec::new(), requests: Vec::new() },
            assistant,
            tasks: SelectAll::new(),
        };
        self.commit(&mut playing, commit);

        let host = self.assistant.host.clone();
        let time_left = playing.played.turn.work.deadline.since(host.now());
        match host.within(time_left, self.run(&mut playing)).await {
            Some(ran) => ran?,
            None => self.handle(&mut playing, Input::Wake)?,
        }
        // Nobody is here to answer a turn that waits.
        self.handle(&mut playing, Input::Cancel(CancelReason::Expired))?;
        Ok(playing.played)
    }

    async fn run(&mut self, playing: &mut Playing) -> Result<()> {
        while playing.played.turn.status() == Status::Running {
            let arrival =
                playing.tasks.next().await.ok_or_else(|| Error::unavailable("a rehearsed turn has no task"))?;
            let now = self.assistant.host.now();
            let turn = &mut playing.played.turn;
            let input = match arrival {
                Arrival::Progress(progress) if turn.must_commit(&progress, now) => Input::Streamed(progress),
                Arrival::Progress(progress) => {
                    turn.relay(progress, now, Some(&*playing.assistant));
                    continue;
                }
                Arrival::File(_) => continue,
                Arrival::Input(input) => input,
            };
            playing.played.requests.extend(observe(turn, &input));
            let must_stop =
                self.on_fault == OnFault::Stop && matches!(&input, Input::Faulted(fault) if !is_busy(fault));
            self.handle(playing, if must_stop { Input::Cancel(CancelReason::User) } else { input })?;
        }
        Ok(())
    }

    fn surroundings<'a>(&'a self, assistant: &'a Assistant) -> Surroundings<'a> {
        Surroundings { now: assistant.host.now(), agent: Ok(assistant), past: &self.past, leased: Tokens::ZERO }
    }

    fn handle(&mut self, playing: &mut Playing, input: Input) -> Result<()> {
        let commit =
            playing.played.turn.handle(input, self.surroundings(&playing.assistant)).map_err(Refusal::into_error)?;
        self.commit(playing, commit);
        Ok(())
    }

    /// Of the effects, only tasks are carried out. A trial must not mark a model as down for real conversations.
    fn commit(&mut self, Playing { played, assistant, tasks }: &mut Playing, mut commit: Commit) {
        self.past.keep(&played.turn, &mut commit);
        played.events.append(&mut commit.events);
        for effect in commit.effects {
            if let Effect::Run(mut task) = effect {
                // A timeout is not retried here, and a server that takes one request at a time makes the others queue.
                if let Task::Ask(ask) = &mut task {
                    ask.is_last_chance |= self.on_fault == OnFault::Stop;
                }
                let question = if let Task::Ask(ask) = &task { Some(ask.question.clone()) } else { None };
                let question_again = Box::new(move || question.clone());
                tasks.push(assistant::perform(assistant.clone(), task, &played.turn.work.speaker, question_again));
            }
        }
    }

    /// Deletes what the provider stored. A response that will not go expires there in the end.
    pub async fn clean_up(self) {
        for response in self.past.turns.values().flat_map(|turn| &turn.stored_responses) {
            stored::delete(&*self.assistant.host, &self.assistant.deployment.config, response).await.ok();
        }
    }
}

/// A stream that closes badly is one of doctor's findings, so only an error or a rate limit counts as being busy.
fn is_busy(fault: &Fault) -> bool {
    fault.cause == Cause::Transient && matches!(fault.code, Code::UpstreamError | Code::UpstreamRateLimited)
}

fn observe(turn: &Turn, input: &Input) -> Option<Observed> {
    let Phase::Asking(_, request) = &turn.phase else { return None };
    let result = match input {
        Input::Replied(reply, _) => Ok((**reply).clone()),
        Input::Faulted(fault) => Err(fault.clone()),
        _ => return None,
    };
    Some(Observed {
        result,
        has_streamed: turn.draft.response_id.is_some() || turn.draft.streamed_bytes > 0,
        upstream_request_id: turn.draft.upstream_request_id.clone(),
        chain_key: request.chain_key.clone(),
    })
}
