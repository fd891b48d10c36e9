//! Sends the same cases through two agents, and reports where they act differently. No tool runs.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use baton_protocol::event::{Event, Status};
use baton_protocol::json::{canonical, wire_name};
use baton_protocol::policy::Policy;
use baton_protocol::raw::RawJson;
use baton_protocol::time::milliseconds;
use baton_protocol::usage::Usage;
use baton_protocol::verify::{CompareLine, Intent, Totals, TurnResult};
use futures::{Stream, StreamExt, stream};

use super::canned;
use super::cases::Case;
use super::rehearsal::{OnFault, Played, Rehearsal};
use crate::config::agent::{Agent, Instructions};
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::tools::Toolbox;

/// A side is one of the two agents. Its instructions are read once, so that every case gets the same.
struct Side {
    host: Rc<dyn Host>,
    deployment: Rc<Deployment>,
    agent: Rc<Agent>,
    instructions: String,
}

/// A run plays its cases one at a time, and adds them up as it goes.
struct Run {
    a: Side,
    b: Side,
    cases: std::vec::IntoIter<Case>,
    played: usize,
    different: usize,
    totals: [Totals; 2],
}

pub async fn run(
    host: &Rc<dyn Host>,
    deployment: &Rc<Deployment>,
    [a, b]: [&Rc<Agent>; 2],
    cases: Vec<Case>,
) -> Result<impl Stream<Item = CompareLine> + use<>> {
    let side = async |agent: &Rc<Agent>| {
        let instructions = deployment.instructions.of_agent(&**host, agent).await?;
        Result::<_>::Ok(Side { host: host.clone(), deployment: deployment.clone(), agent: agent.clone(), instructions })
    };
    let started = CompareLine::Started { a: a.name.clone(), b: b.name.clone(), cases: cases.len() };
    let run = Run {
        a: side(a).await?,
        b: side(b).await?,
        cases: cases.into_iter(),
        played: 0,
        different: 0,
        totals: Default::default(),
    };
    let results = stream::unfold(Some(run), async |run| {
        let mut run = run?;
        Some(match run.cases.next() {
            Some(case) => (run.play(case).await, Some(run)),
            None => (run.summary(), None),
        })
    });
    Ok(stream::iter([started]).chain(results))
}

impl Run {
    async fn play(&mut self, case: Case) -> CompareLine {
        let (a, b) = futures::join!(self.a.play(&case), self.b.play(&case));
        let differences = differences(&a, &b, &case.ignore);
        self.played += 1;
        self.different += usize::from(!differences.is_empty());
        for (total, turns) in self.totals.iter_mut().zip([&a, &b]) {
            for turn in turns {
                total.usage += turn.usage;
                total.duration_ms += turn.duration_ms;
            }
        }
        CompareLine::Case { differences, line: case.line, name: case.name, a, b }
    }

    fn summary(self) -> CompareLine {
        let [a, b] = self.totals;
        CompareLine::Summary { cases: self.played, different: self.different, a, b }
    }
}

impl Side {
    async fn play(&self, case: &Case) -> Vec<TurnResult> {
        let mut rehearsal = Rehearsal::new(&self.host, &self.deployment, &self.agent, "compare", OnFault::Recover);
        rehearsal.assistant.instructions = Instructions::Text(self.instructions.clone());
        rehearsal.assistant.toolbox = self.canned_tools(case);
        let mut results = Vec::new();
        let mut parent = None;
        for input in &case.turns {
            match rehearsal.play(parent.as_ref(), input).await {
                Ok(played) => {
                    results.push(result_of(&played));
                    parent = Some(played.turn);
                }
                Err(error) => results.push(failure(error)),
            }
        }
        rehearsal.clean_up().await;
        results
    }

    /// Hosted tools are left out, because the provider would really run them. Nobody is asked to approve the rest.
    fn canned_tools(&self, case: &Case) -> Toolbox {
        let offered = self.agent.toolbox.offered().filter(|(tool, _)| !tool.is_hosted());
        let canned_tools = offered.map(|(tool, _)| {
            let output = case.tool_outputs.get(&tool.name).map_or("No result is available.".to_owned(), RawJson::plain);
            (canned::instead_of(tool, move |_| output.clone()), Policy::Allow)
        });
        Toolbox(canned_tools.collect())
    }
}

fn failure(error: Error) -> TurnResult {
    TurnResult {
        status: Status::Failed,
        reason: Some(wire_name(error.code)),
        detail: Some(error.message),
        output_text: String::new(),
        output_json: None,
        calls: Vec::new(),
        usage: Usage::default(),
        duration_ms: 0,
    }
}

fn result_of(Played { turn, events, requests }: &Played) -> TurnResult {
    let Some(Event::TurnEnded { status, reason, error, output_text, output_json, usage, .. }) = events.last().cloned()
    else {
        return failure(Error::unavailable("a rehearsed turn did not end"));
    };
    let calls = events.iter().filter_map(|event| match event {
        Event::ToolCalled { name, arguments, .. } => {
            Some(Intent { name: name.clone(), arguments: arguments.to_tree() })
        }
        _ => None,
    });
    // Only the operator runs compare, so it may show the provider's own words.
    let providers_words =
        requests.last().and_then(|request| request.result.as_ref().err()).map(|fault| fault.message.clone());
    TurnResult {
        status,
        reason: error.as_ref().map(|error| wire_name(error.code)).or(reason.map(wire_name)),
        detail: error.map(|error| providers_words.unwrap_or(error.message)),
        output_text,
        output_json: output_json.as_ref().map(RawJson::to_tree),
        calls: calls.collect(),
        usage,
        duration_ms: turn.ended_at().map_or(0, |at| milliseconds(at.since(turn.started_at))),
    }
}

type Show<'a> = &'a dyn Fn(&TurnResult) -> String;

fn differences(a: &[TurnResult], b: &[TurnResult], ignore: &[String]) -> Vec<String> {
    let outcome = |turn: &TurnResult| match &turn.reason {
        Some(reason) => format!("{} ({reason})", wire_name(turn.status)),
        None => wire_name(turn.status),
    };
    let answer = |turn: &TurnResult| {
        turn.output_json.as_ref().map_or("none".to_owned(), |json| canonical(json, ignore).to_string())
    };
    // Parallel calls come in any order.
    let calls = |turn: &TurnResult| {
        let mut calls: Vec<_> =
            turn.calls.iter().map(|call| format!("{}({})", call.name, canonical(&call.arguments, ignore))).collect();
        calls.sort();
        if calls.is_empty() { "none".to_owned() } else { calls.join(", ") }
    };
    let aspects: [(&str, Show); 3] = [("status", &outcome), ("output_json", &answer), ("tool calls", &calls)];

    let mut found = Vec::new();
    for (number, (left, right)) in (1..).zip(a.iter().zip(b)) {
        let turn = if a.len() > 1 { format!("turn {number}: ") } else { String::new() };
        for (aspect, show) in aspects.into_iter().filter(|(_, show)| show(left) != show(right)) {
            found.push(format!("{turn}{aspect}: {} against {}", show(left), show(right)));
        }
        if left.status == Status::Failed && outcome(left) == outcome(right) {
            found.push(format!("{turn}both {}, so nothing was compared", outcome(left)));
        }
    }
    found
}
