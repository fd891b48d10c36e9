//! Probes an agent's provider. A check passes only on evidence that it could not have produced by luck, and fails
//! only where the server, not a weak model, is to blame.

use std::rc::Rc;

use baton_protocol::error::Code;
use baton_protocol::json::wire_name;
use baton_protocol::verify::{Check, DoctorReport, Verdict};
use futures::future::join_all;

use super::finding::{Finding, OTHER_API, describe};
use super::probes::{self, Probe, plain_rehearsal};
use super::rehearsal::Observed;
use crate::config::agent::Agent;
use crate::deployment::Deployment;
use crate::platform::Host;
use baton_protocol::time::Duration;

pub async fn examine(host: &Rc<dyn Host>, deployment: &Rc<Deployment>, agent: &Rc<Agent>) -> DoctorReport {
    let mut rehearsal = plain_rehearsal(host, deployment, agent);
    let started_at = host.now();
    let plain_request = match probes::observe(&mut rehearsal, None, "Reply with OK.").await {
        Ok((_, request)) => request,
        Err(fault) => Observed { result: Err(fault), has_streamed: false, upstream_request_id: None, chain_key: None },
    };
    let basics = basic_checks(&plain_request, host.now().since(started_at));
    rehearsal.clean_up().await;

    let hosted =
        agent.toolbox.0.iter().filter(|(tool, _)| tool.is_hosted()).map(|(tool, _)| Probe::Hosted(tool.clone()));
    let probes = [
        Probe::Continuation,
        Probe::Instructions,
        Probe::ParallelCalls,
        Probe::Schema,
        Probe::Truncation,
        Probe::Tracing,
    ];
    let others = probes.into_iter().chain(hosted).map(async |probe| {
        let mut rehearsal = plain_rehearsal(host, deployment, agent);
        let finding = if plain_request.result.is_ok() { probe.run(&mut rehearsal).await } else { untested() };
        rehearsal.clean_up().await;
        finding.named(probe.name())
    });
    let checks: Vec<Check> = basics.into_iter().chain(join_all(others).await).collect();
    let route = &agent.primary;
    DoctorReport {
        agent: agent.name.clone(),
        provider: route.provider.name.clone(),
        api: wire_name(route.provider.api),
        model: route.model.clone(),
        ok: checks.iter().all(|check| check.verdict != Verdict::Fail),
        checks,
    }
}

fn untested() -> Finding {
    Finding::unsure("a plain request failed")
}

/// These checks need only one plain request.
fn basic_checks(request: &Observed, elapsed: Duration) -> [Check; 3] {
    let [answers, closes, usage] = match &request.result {
        Ok(reply) => [
            Finding::pass(format!("replied in {} ms", elapsed.as_millis())),
            Finding::pass("it ended with a terminal event"),
            match reply.usage {
                Some(usage) => Finding::pass(format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens)),
                None => Finding::fail(
                    "the reply has no token counts",
                    "Budgets and usage will rest on estimates. Leave room in `budget`.",
                ),
            },
        ],
        Err(fault) if request.has_streamed && fault.code == Code::UpstreamDisconnected => [
            Finding::pass("it began a reply"),
            Finding::fail("the stream closed with no terminal event, so every turn would fail", OTHER_API),
            untested(),
        ],
        Err(fault) => {
            let advice = "Check the provider's `base_url`, `api` and `key`, and the agent's `model` and `params`. `omit` drops a field that it refuses.";
            [Finding::fail(describe(fault), advice), untested(), untested()]
        }
    };
    [answers.named("answers".into()), closes.named("stream_close".into()), usage.named("usage".into())]
}
