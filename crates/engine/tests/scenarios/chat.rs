//! A driver for scenarios. The scenario plays the user, the provider and the tools, one input at a time.

use std::collections::BTreeMap;

use baton_engine::{
    Agent, Answers, Ask, Author, Commit, Effect, GeneratedFiles, Input, Job, MemoryTranscript, Outcome, Phase,
    Progress, Question, Refusal, Relation, RestartCause, Speaker, Start, Surroundings, Task, Trigger, Turn,
};
use baton_protocol::error::{Code, Error};
use baton_protocol::event::{Authority, CancelReason, CutReason, Event, Notice, Status, WaitingCall};
use baton_protocol::fold::Fold;
use baton_protocol::ids::{ConversationId, RequestId, ResponseId, TurnNumber};
use baton_protocol::json::{self, wire_name};
use baton_protocol::requests::{self, Answer, AnswersRequest, StaleAnswers};
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Tokens;
use baton_provider::fault::{Cause, Fault};
use baton_provider::item::{Content, Item};
use baton_provider::reply::{Callee, Change, Channel, Part, Reply, RequestedCall, Update};

use crate::agent::TestAgent;

#[derive(Default)]
pub struct Chat {
    pub agent: TestAgent,
    /// While this is set, the agent is switched off or gone.
    pub agent_error: Option<Error>,
    pub now: Instant,
    pub leased: Tokens,
    /// These are the events of the latest turn.
    pub events: Vec<Event>,
    /// This is all that the model saw in its latest request, including what a response id stood for.
    pub seen: Vec<String>,
    pub requests: usize,
    pub summary_requests: usize,
    /// This is the text of the latest request, of whatever kind.
    pub last_request: String,
    /// Each call that was run is listed by its tool's name.
    pub ran: Vec<String>,
    /// These are the effects that have not been dealt with.
    pub effects: Vec<Effect>,
    turn: Option<Turn>,
    past: MemoryTranscript,
    running_calls: Vec<Job>,
    wake_at: Option<Instant>,
    contexts_by_response: BTreeMap<ResponseId, Vec<String>>,
    streamed_bytes: usize,
}

/// Gives each Item as the line that a scenario compares.
fn lines(items: &[Item]) -> Vec<String> {
    let lines_of = |item: &Item| match item {
        Item::User(parts) => vec![format!("user: {}", parts.iter().filter_map(Content::text).collect::<String>())],
        Item::Assistant(text) => vec![format!("assistant: {text}")],
        Item::Call { name, arguments, .. } => vec![format!("call: {name} {arguments}")],
        Item::Output { text, .. } => vec![format!("output: {text}")],
        Item::Reply { plain, .. } => lines(plain),
        other => panic!("a request holds {other:?}"),
    };
    items.iter().flat_map(lines_of).collect()
}

/// What the user does.
impl Chat {
    pub fn send(&mut self, text: &str) -> &mut Self {
        let parent = self.past.latest().map_or(TurnNumber::START, |latest| latest.number);
        self.send_after(parent.0, text)
    }

    /// Edits, regenerates or retries the latest turn.
    pub fn replace_with(&mut self, text: &str) -> &mut Self {
        self.send_after(self.turn().parent.0, text)
    }

    pub fn send_after(&mut self, parent: u32, text: &str) -> &mut Self {
        assert!(self.turn.as_ref().is_none_or(|turn| !turn.status().is_open()), "the last turn is still open");
        let has_child = self.past.turns.values().any(|turn| turn.parent == TurnNumber(parent));
        let mut fold = Fold::default();
        self.events.drain(..).for_each(|event| fold.push(event));
        let start = Start {
            conversation_id: ConversationId::new("chat"),
            nonce: format!("n{}", self.past.turns.len()),
            trigger: Trigger::Message { author: Author::User, id: None },
            request_id: RequestId::default(),
            item: Item::user(text),
            shown: requests::Input::Text(text.to_owned()),
            speaker: Speaker::default(),
            reservation: None,
            parent: self.past.turns.get(&TurnNumber(parent)),
            latest: self.past.latest(),
            relation: if has_child {
                Relation::Replaces { latest_events: Some(fold.events) }
            } else {
                Relation::Continues
            },
        };
        let (turn, commit) = Turn::start(start, self.surroundings()).unwrap();
        self.turn = Some(turn);
        self.take(commit);
        self
    }

    pub fn stop(&mut self) -> &mut Self {
        self.input(Input::Cancel(CancelReason::User))
    }

    /// Answers the first call that is waiting.
    pub fn decide(&mut self, by: Authority, approved: bool) -> &mut Self {
        let call_id = self.waiting()[0].call_id.clone();
        self.try_answers(by, vec![Answer { call_id, approved: Some(approved), ..Answer::default() }]).unwrap();
        self
    }

    pub fn approve(&mut self) -> &mut Self {
        self.decide(Authority::User, true)
    }

    pub fn try_answers(&mut self, by: Authority, answers: Vec<Answer>) -> Result<(), Code> {
        let request = AnswersRequest { answers, reviewer: None };
        self.try_input(Input::Answered(Answers { request, by, stale: StaleAnswers::Refuse, claims: None }))
    }
}

/// What the provider, the tools and the platform do.
impl Chat {
    pub fn stream(&mut self, text: &str) -> &mut Self {
        self.streamed_bytes += text.len();
        self.progress(vec![Update { slot: 0, change: Change::Delta(Channel::Answer, text.to_owned()) }])
    }

    pub fn reply(&mut self, text: &str) -> &mut Self {
        self.stream(text);
        self.finish_reply(Reply {
            text: text.to_owned(),
            parts: vec![(0, Part::Said(text.to_owned()))],
            ..Reply::default()
        })
    }

    /// Replies with calls, each given as a tool's name and its arguments.
    pub fn call(&mut self, calls: &[(&str, &str)]) -> &mut Self {
        let mut reply = Reply::default();
        for (slot, (name, arguments)) in (1..).zip(calls) {
            let callee = Callee::Function((*name).to_owned());
            self.progress(vec![Update { slot, change: Change::CallStarted(callee.clone()) }]);
            let call = RequestedCall { callee, provider_id: format!("c{slot}"), arguments: (*arguments).to_owned() };
            reply.parts.push((slot, Part::Call(call)));
        }
        self.finish_reply(reply)
    }

    /// Streams a call that the provider runs itself, from its start to its result.
    pub fn run_mcp_call(&mut self, name: &str) -> &mut Self {
        let callee = Callee::Mcp { server: "remote".to_owned(), name: name.to_owned() };
        let started = Change::HostedStarted { callee, approval: None };
        let finished = Change::HostedFinished { arguments: "{}".into(), output: Some("done".into()) };
        self.progress([started, finished].map(|change| Update { slot: 1, change }).into())
    }

    pub fn cut(&mut self, reason: CutReason) -> &mut Self {
        self.finish_reply(Reply { incomplete: Some(reason), ..Reply::default() })
    }

    pub fn refuse(&mut self, cause: Cause, code: Code) -> &mut Self {
        self.input(Input::Faulted(Fault { http_status: Some(400), ..Fault::new(cause, code, "no") }))
    }

    /// Plays a provider that objects to some texts, until it accepts the step's own request or the turn ends. Its
    /// summaries keep the lines that name Ada.
    pub fn object(&mut self, to: impl Fn(&str) -> bool, by: impl Fn(&mut Self) -> &mut Self) -> &mut Self {
        loop {
            assert!(self.requests < 200, "the turn does not end");
            match self.turn().phase {
                Phase::Ended { .. } => return self,
                _ if to(&self.last_request) => by(self),
                Phase::Probing(..) => self.input(Input::Replied(Box::default(), GeneratedFiles::default())),
                Phase::Summarising(..) => {
                    let kept: String = self.last_request.lines().filter(|line| line.contains("Ada")).collect();
                    self.reply(&format!("{}.", kept.trim_start_matches("Summary so far: ")))
                }
                _ => return self,
            };
        }
    }

    /// Loses the transcript of the turns that have ended, as `state = "pointer"` does.
    pub fn erase(&mut self) -> &mut Self {
        self.past.segments.clear();
        self
    }

    /// Edits each turn that has ended, to leave it as the migration from format 1 would.
    pub fn migrate(&mut self, edit: impl FnMut(&mut Turn)) -> &mut Self {
        self.past.turns.values_mut().for_each(edit);
        self
    }

    /// Gives every running call the same outcome.
    pub fn tools_give(&mut self, outcome: Outcome) -> &mut Self {
        assert!(!self.running_calls.is_empty(), "no call is running");
        let outcomes = self.running_calls.drain(..).map(|job| (job.call_id, outcome.clone())).collect();
        self.input(Input::CallsFinished(outcomes))
    }

    pub fn tools_return(&mut self, text: &str) -> &mut Self {
        self.tools_give(Outcome::ok(text))
    }

    /// Lets time pass, and wakes the turn at each time that it asked for.
    pub fn pass(&mut self, duration: Duration) -> &mut Self {
        let until = self.now + duration;
        while let Some(at) = self.wake_at.into_iter().chain(self.turn().wake_at()).min().filter(|at| *at <= until) {
            self.now = self.now.max(at);
            self.wake_at.take_if(|asked| *asked <= at);
            self.input(Input::Wake);
        }
        self.now = until;
        self
    }

    /// Loses all that was not stored, as a crash does.
    pub fn restart(&mut self) -> &mut Self {
        self.restart_for(RestartCause::Unknown)
    }

    pub fn restart_for(&mut self, cause: RestartCause) -> &mut Self {
        self.turn = serde_json::from_str(&json::text(&self.past.latest())).unwrap();
        self.running_calls.clear();
        self.wake_at = None;
        self.input(Input::Restarted(cause)).pass(Duration::ZERO)
    }

    pub fn input(&mut self, input: Input) -> &mut Self {
        self.try_input(input).unwrap();
        self
    }

    fn progress(&mut self, updates: Vec<Update>) -> &mut Self {
        let response_id = Some(self.response_id());
        let progress = Progress { response_id, streamed_bytes: self.streamed_bytes, updates, ..Progress::default() };
        if self.turn().must_commit(&progress, self.now) {
            return self.input(Input::Streamed(progress));
        }
        let events = self.turn.as_mut().unwrap().relay(progress, self.now, Some(&self.agent));
        self.events.extend(events);
        self
    }

    fn finish_reply(&mut self, mut reply: Reply) -> &mut Self {
        reply.id = Some(self.response_id());
        reply.stored = true;
        let as_item = reply.clone().take_item(self.agent.accounts[0].clone(), |_| Default::default());
        self.contexts_by_response.insert(self.response_id(), [self.seen.clone(), lines(&[as_item])].concat());
        self.input(Input::Replied(Box::new(reply), GeneratedFiles::default()))
    }

    fn response_id(&self) -> ResponseId {
        ResponseId::new(format!("resp_{}", self.requests))
    }
}

/// The driver itself.
impl Chat {
    fn surroundings(&self) -> Surroundings<'_> {
        let agent = self.agent_error.as_ref().map_or(Ok(&self.agent as &dyn Agent), Err);
        Surroundings { now: self.now, agent, past: &self.past, leased: self.leased }
    }

    fn try_input(&mut self, input: Input) -> Result<(), Code> {
        let mut turn = self.turn.take().unwrap();
        let before = json::text(&turn);
        let handled = turn.handle(input, self.surroundings());
        self.turn = Some(turn);
        match handled {
            Ok(commit) => self.take(commit),
            Err(Refusal::Input(error)) => {
                assert_eq!(json::text(self.turn()), before, "a refusal changed the turn");
                return Err(error.code);
            }
            Err(Refusal::Storage(error)) => panic!("{error:?}"),
        }
        Ok(())
    }

    fn take(&mut self, mut commit: Commit) {
        self.past.keep(self.turn.as_ref().unwrap(), &mut commit);
        self.events.append(&mut commit.events);
        for effect in commit.effects {
            if let Effect::Run(Task::Ask(Ask { question, .. })) = &effect
                && !matches!(question, Question::Rejoin(_))
            {
                let again = self.turn().question_again(self.surroundings());
                assert!(format!("{again:?}") == format!("{:?}", Some(question)), "the question cannot be had again");
            }
            match effect {
                Effect::Run(Task::Ask(ask)) if !matches!(ask.question, Question::Rejoin(_)) => self.ask(ask.question),
                Effect::Run(Task::RunCalls(jobs)) => {
                    self.ran.extend(jobs.iter().map(|job| job.callee.name().to_owned()));
                    self.running_calls.extend(jobs);
                }
                Effect::Run(Task::WakeAt(at)) => self.wake_at = Some(at),
                Effect::MarkUp(_) => {}
                other => self.effects.push(other),
            }
        }
        if self.turn().status() != Status::Running {
            self.running_calls.clear();
        }
    }

    fn ask(&mut self, question: Question) {
        self.requests += 1;
        self.streamed_bytes = 0;
        self.last_request = match question {
            Question::Step { previous, items, .. } => {
                let chained = previous.map(|id| self.contexts_by_response[&id].clone()).unwrap_or_default();
                self.seen = [chained, lines(&items)].concat();
                self.seen.join("\n")
            }
            Question::Probe { items, .. } => lines(&items).join("\n"),
            Question::Summary { text, .. } => {
                self.summary_requests += 1;
                text
            }
            Question::Rejoin(_) => panic!("a rejoined response has no request"),
        };
    }
}

/// What a scenario checks.
impl Chat {
    pub fn turn(&self) -> &Turn {
        self.turn.as_ref().unwrap()
    }

    /// Gives the turn's status, followed by its reason or its error if it has one.
    pub fn ending(&self) -> String {
        let ending = self.turn().ending();
        let detail = ending.and_then(|ending| ending.error().map(wire_name).or(ending.reason().map(wire_name)));
        [wire_name(self.turn().status())].into_iter().chain(detail).collect::<Vec<_>>().join(": ")
    }

    pub fn waiting(&self) -> &[WaitingCall] {
        match self.events.last() {
            Some(Event::TurnWaiting { calls, .. }) => calls,
            other => panic!("the turn does not wait. Its last event is {other:?}"),
        }
    }

    /// Gives the status of each result, and marks those that were recorded earlier.
    pub fn results(&self) -> Vec<String> {
        let result = |event: &Event| match event {
            Event::ToolResult { status, recorded: true, .. } => Some(format!("recorded {}", wire_name(status))),
            Event::ToolResult { status, .. } => Some(wire_name(status)),
            _ => None,
        };
        self.events.iter().filter_map(result).collect()
    }

    pub fn notices(&self) -> Vec<Notice> {
        let notice = |event: &Event| if let Event::Notice { code, .. } = event { Some(*code) } else { None };
        self.events.iter().filter_map(notice).collect()
    }

    pub fn has_seen(&self, text: &str) -> bool {
        self.seen.iter().any(|line| line.contains(text))
    }
}
