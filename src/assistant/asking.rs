//! Carries out `Task::Ask`: sends one request to a model, and reports what comes back.

use std::collections::VecDeque;
use std::rc::Rc;

use baton_engine::{Ask, Input, Progress, Question};
use baton_provider::fault::Fault;
use baton_provider::reply::Reply;
use futures::stream::{self, LocalBoxStream, StreamExt};

use super::definition::Assistant;
use super::generated_files::{Copier, NewFile};
use super::opening::{self, QuestionAgain};
use crate::config::agent::Route;
use crate::upstream::exchange::Exchange;

/// A task reports back to its driver with these.
pub enum Arrival {
    /// The driver relays this to the readers, unless the engine says that it needs a commit.
    Progress(Progress),
    /// The driver stores this with the turn. The engine hears of it with the reply.
    File(NewFile),
    Input(Input),
}

impl From<Input> for Arrival {
    fn from(input: Input) -> Self {
        Self::Input(input)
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
    question_again: QuestionAgain,
    copier: Copier,
    /// These images have arrived, and are handed to the driver before anything more is read.
    unstored: VecDeque<NewFile>,
}

/// The stream gives any amount of progress and files, and then one input that ends the request.
pub fn ask(assistant: Rc<Assistant>, ask: Ask, question_again: QuestionAgain) -> LocalBoxStream<'static, Arrival> {
    let Some(route) = assistant.routes.get(ask.route).cloned() else {
        let fault = Fault::invalid("the agent no longer has this fallback");
        return stream::iter([Input::Faulted(fault).into()]).boxed_local();
    };
    let asking = Asking {
        assistant,
        route,
        is_probe: matches!(ask.question, Question::Probe { .. }),
        must_be_measured: ask.doubtful_estimate.is_some(),
        question_again,
        copier: Copier::default(),
        unstored: VecDeque::new(),
    };
    let arrivals = stream::unfold((asking, Stage::Unsent(ask)), async |(mut asking, stage)| {
        let (arrival, next) = asking.advance(stage).await?;
        Some((arrival, (asking, next)))
    });
    arrivals.boxed_local()
}

impl Asking {
    async fn advance(&mut self, stage: Stage) -> Option<(Arrival, Stage)> {
        if let Some(image) = self.unstored.pop_front() {
            return Some((Arrival::File(image), stage));
        }
        Some(match stage {
            Stage::Unsent(ask) => match opening::open(&self.assistant, &self.route, ask, &self.question_again).await {
                Ok((exchange, refusal)) => self.report(Box::new(exchange), refusal.map_or(Ok(None), Err)),
                Err(fault) => (Input::Faulted(fault).into(), Stage::Done),
            },
            Stage::Exchanging(mut exchange) => {
                let advanced = exchange.advance().await;
                self.report(exchange, advanced)
            }
            Stage::Replied(mut reply) => {
                match self.copier.download_next(&self.assistant.tenant(), &self.route.provider, &reply).await {
                    Some(file) => (Arrival::File(file), Stage::Replied(reply)),
                    None => {
                        let files = std::mem::take(&mut self.copier).finish(&mut reply);
                        (Input::Replied(reply, files).into(), Stage::Done)
                    }
                }
            }
            Stage::Faulted(fault) => (Input::Faulted(fault).into(), Stage::Done),
            Stage::Done => return None,
        })
    }

    fn report(&mut self, mut exchange: Box<Exchange>, advanced: Result<Option<Box<Reply>>, Fault>) -> (Arrival, Stage) {
        let progress = exchange.take_progress();
        for image in exchange.take_images().into_iter().filter(|_| !self.is_probe) {
            self.unstored.extend(self.copier.copy_image(&*self.assistant.host, image));
        }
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
