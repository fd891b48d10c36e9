//! Turns each of the engine's tasks into a stream of what comes of it. Dropping the stream aborts the work.

use std::rc::Rc;

use baton_engine::{Input, Job, Outcome, Speaker, Task};
use baton_protocol::ids::CallId;
use baton_protocol::limits;
use baton_protocol::time::Instant;
use futures::stream::{self, LocalBoxStream, StreamExt};

use super::asking::{self, Arrival};
use super::definition::Assistant;
use super::opening::QuestionAgain;
use crate::tools::CallContext;

/// Workers would queue a seventh request while its timeout ran. Here it waits before its timeout starts.
const CALLS_AT_ONCE: usize = 6;

/// Nothing is sent until the stream is first polled.
pub fn perform(
    assistant: Rc<Assistant>,
    task: Task,
    speaker: &Speaker,
    question_again: QuestionAgain,
) -> LocalBoxStream<'static, Arrival> {
    match task {
        Task::Ask(ask) => asking::ask(assistant, ask, question_again),
        Task::RunCalls(jobs) => {
            let speaker = speaker.clone();
            let calls = stream::iter(jobs).map(move |job| call(assistant.clone(), job, speaker.clone()));
            // Results that are ready together go in one input, and so in one commit.
            calls
                .buffer_unordered(CALLS_AT_ONCE)
                .ready_chunks(limits::CALLS_PER_STEP)
                .map(|outcomes| Input::CallsFinished(outcomes).into())
                .boxed_local()
        }
        Task::FetchInstructions => once(async move {
            let cache = &assistant.deployment.instructions;
            Input::InstructionsFetched(cache.of_agent(&*assistant.host, &assistant.agent).await)
        }),
        // Only a conversation has a budget, and its driver asks the ledgers itself.
        Task::Reserve(_) => stream::empty().boxed_local(),
        Task::WakeAt(at) => once(wake_at(assistant, at)),
    }
}

fn once(input: impl Future<Output = Input> + 'static) -> LocalBoxStream<'static, Arrival> {
    stream::once(input).map(Arrival::from).boxed_local()
}

async fn wake_at(assistant: Rc<Assistant>, at: Instant) -> Input {
    // A timer may fire a little early by the clock, and the engine would then go on waiting.
    while assistant.host.now() < at {
        assistant.host.sleep(at.since(assistant.host.now())).await;
    }
    Input::Wake
}

async fn call(
    assistant: Rc<Assistant>,
    Job { call_id, callee, arguments }: Job,
    speaker: Speaker,
) -> (CallId, Outcome) {
    let context = CallContext {
        caller: assistant.caller(&speaker),
        conversation_id: assistant.conversation_id.clone(),
        call_id,
        timezone: assistant.timezone(&speaker).map(str::to_owned),
        now: assistant.host.now(),
    };
    let outcome = match assistant.toolbox.find(&callee) {
        Some((tool, _)) => tool.call(&assistant.tenant(), &arguments, &context).await,
        None => Outcome::denied("this tool no longer exists."),
    };
    (context.call_id, outcome)
}
