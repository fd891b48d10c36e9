//! Carries out `Task::Ask`: sends one request to a model, and reports what comes back.

use std::rc::Rc;

use baton_engine::{Ask, GeneratedFiles, Input, Progress, Question};
use baton_provider::fault::Fault;
use baton_provider::reply::Reply;
use futures::stream::{self, LocalBoxStream, StreamExt};

use super::definition::Assistant;
use super::generated_files::{self, NewFile};
use super::opening;
use crate::config::agent::Route;
use crate::upstream::exchange::Exchange;

/// A task reports back to its driver with these.
pub enum Arrival {
    /// The driver relays this to the readers, unless the engine says that it needs a commit.
    Progress(Progress),
    /// The driver gives the input to the engine, and stores the files in the same commit.
    Input(Input, Vec<NewFile>),
}

impl From<Input> for Arrival {
    fn from(input: Input) -> Self {
        Self::Input(input, Vec::new())
    }
}

enum Stage {
    Unsent(Ask),
    Exchanging(Box<Exchange>),
    Replied(Box<Reply>),
    Faulted(Fault),
    Done,
}

struct Asking {
    assistant: Rc<Assistant>,
    route: Rc<Route>,
    is_probe: bool,
    /// Only the end of the reply says what an attachment cost, so such a probe is not hung up on.
    must_be_measured: bool,
}

/// The stream gives any amount of progress, and then one input that ends the request.
pub fn ask(assistant: Rc<Assistant>, ask: Ask) -> LocalBoxStream<'static, Arrival> {
    let Some(route) = assistant.routes.get(ask.route).cloned() else {
        let fault = Fault::invalid("the agent no longer has this fallback");
        return stream::iter([Input::Faulted(fault).into()]).boxed_local();
    };
    let asking = Asking {
        assistant,
        route,
        is_probe: matches!(ask.question, Question::Probe { .. }),
        must_be_measured: ask.doubtful_estimate.is_some(),
    };
    let arrivals = stream::unfold((asking, Stage::Unsent(ask)), async |(asking, stage)| {
        let (arrival, next) = asking.advance(stage).await?;
        Some((arrival, (asking, next)))
    });
    arrivals.boxed_local()
}

impl Asking {
    async fn advance(&self, stage: Stage) -> Option<(Arrival, Stage)> {
        Some(match stage {
            Stage::Unsent(ask) => match opening::open(&self.assistant, &self.route, ask).await {
                Ok((exchange, refusal)) => self.report(Box::new(exchange), refusal.map_or(Ok(None), Err)),
                Err(fault) => (Input::Faulted(fault).into(), Stage::Done),
            },
            Stage::Exchanging(mut exchange) => {
                let advanced = exchange.advance().await;
                self.report(exchange, advanced)
            }
            Stage::Replied(mut reply) => {
                let gathered = generated_files::gather(&*self.assistant.host, &self.route.provider, &mut reply).await;
                let kept = gathered.files.iter().map(|new| (new.slot, new.file.info())).collect();
                let input = Input::Replied(reply, GeneratedFiles { kept, lost: gathered.lost });
                (Arrival::Input(input, gathered.files), Stage::Done)
            }
            Stage::Faulted(fault) => (Input::Faulted(fault).into(), Stage::Done),
            Stage::Done => return None,
        })
    }

    fn report(&self, mut exchange: Box<Exchange>, advanced: Result<Option<Box<Reply>>, Fault>) -> (Arrival, Stage) {
        let progress = exchange.take_progress();
        let has_written = !progress.updates.is_empty() || progress.streamed_bytes > 0;
        let next = match advanced {
            Ok(None) if self.must_be_measured => Stage::Exchanging(exchange),
            // A probe has its answer once the model has begun to write, and the rest would only cost money.
            Ok(None) | Err(_) if self.is_probe && has_written => Stage::Replied(Box::default()),
            Ok(Some(reply)) if self.is_probe && has_written => {
                Stage::Replied(Box::new(Reply { usage: reply.usage, ..Reply::default() }))
            }
            Ok(None) => Stage::Exchanging(exchange),
            Ok(Some(reply)) => Stage::Replied(reply),
            Err(fault) => Stage::Faulted(fault),
        };
        (Arrival::Progress(progress), next)
    }
}
