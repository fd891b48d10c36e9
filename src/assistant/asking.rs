//! Carries out `Task::Ask`: sends one request to a model, and reports what comes back.

use std::rc::Rc;

use baton_engine::{Ask, GeneratedFiles, Input, Progress, Question};
use baton_protocol::digest::digest;
use baton_provider::fault::Fault;
use baton_provider::item::Item;
use baton_provider::prompt::{InstructionsAs, Prompt, Pseudonyms};
use baton_provider::reply::Reply;
use baton_provider::server::Provider;
use baton_provider::writer::RequestBody;
use futures::stream::{self, LocalBoxStream, StreamExt};

use super::definition::Assistant;
use super::generated_files::{self, NewFile};
use crate::config::agent::Route;
use crate::upstream::exchange::Exchange;
use crate::upstream::post;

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
    Exchanging(Box<Exchange>, Rc<Provider>),
    Replied(Box<Reply>, Rc<Provider>),
    Faulted(Fault),
    Done,
}

/// The stream gives any amount of progress, and then one input that ends the request.
pub fn ask(assistant: Rc<Assistant>, ask: Ask) -> LocalBoxStream<'static, Arrival> {
    let host = assistant.host.clone();
    let arrivals = stream::once(async move { begin(&assistant, ask).unwrap_or_else(Stage::Faulted) });
    let follow = move |first: Stage| {
        stream::unfold((first, host.clone()), async |(stage, host)| {
            let (arrival, next) = match stage {
                Stage::Exchanging(mut exchange, provider) => {
                    let advanced = exchange.advance().await;
                    let progress = exchange.take_progress();
                    let next = match advanced {
                        Ok(None) => Stage::Exchanging(exchange, provider),
                        Ok(Some(reply)) => Stage::Replied(reply, provider),
                        Err(fault) => Stage::Faulted(fault),
                    };
                    (Arrival::Progress(progress), next)
                }
                Stage::Replied(mut reply, provider) => {
                    let gathered = generated_files::gather(&*host, &provider, &mut reply).await;
                    let kept = gathered.files.iter().map(|new| (new.slot, new.file.info())).collect();
                    let input = Input::Replied(reply, GeneratedFiles { kept, lost: gathered.lost });
                    (Arrival::Input(input, gathered.files), Stage::Done)
                }
                Stage::Faulted(fault) => (Input::Faulted(fault).into(), Stage::Done),
                Stage::Done => return None,
            };
            Some((arrival, (next, host)))
        })
    };
    arrivals.flat_map(follow).boxed_local()
}

fn begin(assistant: &Assistant, Ask { route, question }: Ask) -> Result<Stage, Fault> {
    let route = assistant.routes.get(route).ok_or_else(|| Fault::invalid("the agent no longer has this fallback"))?;
    let host = assistant.host.clone();
    let provider = route.provider.clone();
    let send = |body, is_background| {
        Exchange::new(host.clone(), provider.clone(), post(&provider, body, assistant.files.as_ref()), is_background)
    };
    let exchange = match question {
        Question::Rejoin(response_id) => Exchange::rejoin(host.clone(), provider.clone(), response_id),
        Question::Summary { instructions, text } => send(encode_summary(route, instructions, text)?, false),
        Question::Step { instructions, previous, items, store } => {
            let pseudonyms = Pseudonyms {
                conversation: digest(&[&assistant.owner.conversation_key(&assistant.conversation_id)]),
                user: assistant.owner.key(),
            };
            let prompt = Prompt {
                instructions_as: assistant.settings.instructions_as,
                tools: assistant.toolbox.specs(),
                output_schema: assistant.output_schema.as_ref().map(|schema| &schema.json),
                store,
                background: assistant.settings.is_background,
                previous,
                pseudonyms: Some(&pseudonyms),
                ..plain_prompt(route, &instructions, items)
            };
            send(provider.api.rules().encode(&prompt)?, prompt.background)
        }
    };
    Ok(Stage::Exchanging(Box::new(exchange), provider))
}

fn encode_summary(route: &Route, instructions: &str, text: String) -> Result<RequestBody, Fault> {
    let mut prompt = plain_prompt(route, instructions, vec![Item::user(text)]);
    // The agent's limit on its answers would cut the summary short.
    prompt.params.retain(|name, _| !name.starts_with("max_") && name != "context_management");
    route.provider.api.rules().encode(&prompt)
}

/// Makes a prompt with no tools and no format, of which the provider stores nothing.
fn plain_prompt<'a>(route: &'a Route, instructions: &'a str, items: Vec<Item>) -> Prompt<'a> {
    Prompt {
        model: &route.model,
        params: route.params.clone(),
        omit: &route.provider.omit,
        is_for_openai: route.provider.is_openai(),
        instructions,
        instructions_as: InstructionsAs::Field,
        tools: Vec::new(),
        output_schema: None,
        store: false,
        background: false,
        previous: None,
        items,
        pseudonyms: None,
    }
}
