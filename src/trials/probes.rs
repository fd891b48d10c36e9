//! Doctor's experiments. Where a model could be the cause, a control request tells it from the server.

use std::rc::Rc;

use baton_engine::{Pointer, StateMode, Turn};
use baton_protocol::error::Code;
use baton_protocol::event::Status;
use baton_protocol::json;
use baton_protocol::policy::Policy;
use baton_protocol::time::{Duration, MINUTE};
use baton_protocol::usage::Tokens;
use baton_provider::fault::{Cause, Fault};
use baton_provider::prompt::InstructionsAs;
use baton_provider::reply::Reply;
use serde_json::{Value, json};

use super::canned;
use super::finding::{Finding, OTHER_API, describe};
use super::rehearsal::{Observed, OnFault, Rehearsal};
use crate::config::agent::{Agent, Instructions, Route};
use crate::deployment::Deployment;
use crate::platform::Host;
use crate::schema::Schema;
use crate::tools::client::Client;
use crate::tools::{Tool, Toolbox};

const REPLAY: &str = "Set state = \"replay\" on the agent.";
const AS_DEVELOPER: &str = "Try instructions_as = \"developer\" on the agent.";
/// This is room for a reasoning model to think, and a bound on one that rambles.
const ENOUGH_TOKENS: Tokens = Tokens(1024);
const FEW_TOKENS: Tokens = Tokens(16);
const TURN_TIMEOUT: Duration = MINUTE.saturating_mul(5);

/// Begins a rehearsal with the agent's model and parameters, and with nothing that would get in a probe's way.
pub fn plain_rehearsal(host: &Rc<dyn Host>, deployment: &Rc<Deployment>, agent: &Rc<Agent>) -> Rehearsal {
    let mut rehearsal = Rehearsal::new(host, deployment, agent, "baton-verify", OnFault::Stop);
    set_instructions(&mut rehearsal, "");
    rehearsal.assistant.toolbox = Toolbox::default();
    rehearsal.assistant.output_schema = None;
    let settings = &mut rehearsal.assistant.settings;
    settings.max_steps = 2;
    settings.compact_at = Tokens(u64::MAX);
    settings.turn_timeout = TURN_TIMEOUT;
    change_route(&mut rehearsal, |route| {
        route.params.retain(|name, _| name != "tool_choice" && name != "parallel_tool_calls")
    });
    limit_output(&mut rehearsal, ENOUGH_TOKENS);
    rehearsal
}

fn set_instructions(rehearsal: &mut Rehearsal, text: &str) {
    rehearsal.assistant.instructions = Instructions::Text(text.to_owned());
}

fn change_route(rehearsal: &mut Rehearsal, change: impl FnMut(&mut Route)) {
    rehearsal.assistant.routes.iter_mut().map(Rc::make_mut).for_each(change);
}

/// If the operator has set a limit under one of the API's names for it, that is the name which the server takes.
fn limit_output(rehearsal: &mut Rehearsal, tokens: Tokens) {
    change_route(rehearsal, |route| {
        let names = route.provider.api.rules().output_limit_params();
        if let Some(name) = names.iter().rfind(|name| route.params.contains_key(**name)).or(names.first()) {
            route.params.insert((*name).to_owned(), tokens.0.into());
        }
    });
}

/// Plays a turn, and gives it with its last request.
pub async fn observe(rehearsal: &mut Rehearsal, parent: Option<&Turn>, text: &str) -> Result<(Turn, Observed), Fault> {
    let mut played = rehearsal.play(parent, text).await.map_err(|error| Fault::invalid(error.message))?;
    Ok((played.turn, played.requests.pop().ok_or_else(|| Fault::timeout(TURN_TIMEOUT))?))
}

async fn ask(rehearsal: &mut Rehearsal, parent: Option<&Turn>, text: &str) -> Result<Reply, Fault> {
    observe(rehearsal, parent, text).await?.1.result
}

/// A child of the turn that this gives is sent the whole transcript, or else continues from `pointer`.
fn with_pointer(turn: &Turn, pointer: Option<Pointer>) -> Turn {
    let mut changed = turn.clone();
    changed.context.pointer = pointer;
    changed
}

fn quote(text: &str) -> String {
    json::text(&json::cut(text.trim(), 60))
}

/// Makes a word that no model could guess, and that a small one can still spell.
fn code_word(rehearsal: &Rehearsal) -> String {
    const WORDS: [&str; 8] = ["MARMOT", "TULIP", "ANCHOR", "WALNUT", "FALCON", "COBALT", "LANTERN", "MEADOW"];
    let [word, number, ..] = rehearsal.assistant.host.random();
    format!("{}{}", WORDS.get(usize::from(word) % WORDS.len()).unwrap_or(&""), 100 + u32::from(number))
}

fn says(reply: &Reply, word: &str) -> bool {
    reply.text.to_uppercase().contains(word)
}

pub enum Probe {
    Continuation,
    Instructions,
    ParallelCalls,
    Schema,
    Truncation,
    Tracing,
    Hosted(Rc<Tool>),
}

impl Probe {
    pub fn name(&self) -> String {
        match self {
            Self::Continuation => "continuation".into(),
            Self::Instructions => "instructions".into(),
            Self::ParallelCalls => "parallel_calls".into(),
            Self::Schema => "schema".into(),
            Self::Truncation => "truncation".into(),
            Self::Tracing => "tracing".into(),
            Self::Hosted(tool) => format!("hosted:{}", tool.name),
        }
    }

    pub async fn run(&self, rehearsal: &mut Rehearsal) -> Finding {
        let found = match self {
            Self::Continuation => continuation(rehearsal).await,
            Self::Instructions => instructions(rehearsal).await,
            Self::ParallelCalls => parallel_calls(rehearsal).await,
            Self::Schema => schema(rehearsal).await,
            Self::Truncation => truncation(rehearsal).await,
            Self::Tracing => tracing(rehearsal).await,
            Self::Hosted(tool) => hosted(tool, rehearsal).await,
        };
        found.unwrap_or_else(Finding::from)
    }
}

async fn continuation(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    const QUESTION: &str = "What is the code word? Reply with the word alone.";
    let word = code_word(rehearsal);
    let (first, request) =
        observe(rehearsal, None, &format!("Remember this code word: {word}. Reply with OK.")).await?;
    let would_chain = first.context.pointer.is_some();

    // The id is tried even where Baton would not use it, to say why not.
    let chained = match request.result?.id.zip(request.chain_key) {
        Some((response_id, chain_key)) => {
            let parent = with_pointer(
                &first,
                Some(Pointer { response_id, chain_key, covers: first.end(), made_at: first.started_at }),
            );
            Some(ask(rehearsal, Some(&parent), QUESTION).await)
        }
        None => None,
    };
    let how = match &chained {
        Some(Ok(reply)) if would_chain && says(reply, &word) => {
            return Ok(Finding::pass("chained: it recalled a word by the response id alone"));
        }
        Some(Err(fault)) if fault.cause == Cause::Transient => return Ok(Finding::unsure(describe(fault))),
        Some(Err(fault)) if would_chain => {
            return Ok(Finding::fail(
                format!("it says store: true, then refuses the id ({})", describe(fault)),
                REPLAY,
            ));
        }
        Some(Err(fault)) => format!("replayed: it does not chain, and refuses the id ({})", describe(fault)),
        Some(Ok(_)) if !would_chain => "replayed: it does not chain, since it does not say store: true".to_owned(),
        Some(Ok(_)) => "chained".to_owned(),
        None => "replayed, as configured".to_owned(),
    };

    let replayed = ask(rehearsal, Some(&with_pointer(&first, None)), QUESTION).await?;
    Ok(match (says(&replayed, &word), would_chain) {
        (true, true) => {
            Finding::fail("the id is silently ignored: it recalled a word only when sent the whole transcript", REPLAY)
        }
        (true, false) => Finding::pass(format!("{how}; it recalled a word from the transcript")),
        (false, _) => Finding::unsure(format!(
            "{how}; the model did not recall a word even from the transcript: {}",
            quote(&replayed.text)
        )),
    })
}

async fn instructions(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    const NEXT: &str = "Say goodbye.";
    let rule = |word: &str| format!("End every reply with the word {word}.");
    let mut word = code_word(rehearsal);
    set_instructions(rehearsal, &rule(&word));
    let (first_turn, request) = observe(rehearsal, None, "Say hello.").await?;
    let first = request.result?;
    if !says(&first, &word) {
        // Instructions that reach the model are counted as input.
        set_instructions(rehearsal, "");
        let control = ask(rehearsal, None, "Say hello.").await?;
        let counts = [&first, &control].map(|reply| reply.usage.map(|usage| usage.input_tokens));
        return Ok(match counts {
            [Some(with), Some(without)] if with == without => Finding::fail(
                format!("they are ignored: the input is {with} tokens with them and without"),
                AS_DEVELOPER,
            ),
            _ => Finding::unsure(format!("the model did not follow a simple rule: {}", quote(&first.text))),
        });
    }

    // The word changes, or the model could just copy its last reply. A developer Item cannot change along a chain.
    if rehearsal.assistant.settings.instructions_as == InstructionsAs::Field {
        word = format!("{}X", code_word(rehearsal));
        set_instructions(rehearsal, &rule(&word));
    }
    let in_full = with_pointer(&first_turn, None);
    let mut is_chained = first_turn.context.pointer.is_some();
    let mut second = ask(rehearsal, Some(&first_turn), NEXT).await;
    if second.is_err() && is_chained {
        // If the request is refused without instructions too, then it is the id that is refused, which has its own check.
        set_instructions(rehearsal, "");
        let refuses_id = ask(rehearsal, Some(&first_turn), NEXT).await.is_err();
        set_instructions(rehearsal, &rule(&word));
        if refuses_id {
            is_chained = false;
            second = ask(rehearsal, Some(&in_full), NEXT).await;
        }
    }
    if second.as_ref().is_ok_and(|reply| says(reply, &word)) {
        return Ok(Finding::pass("followed on the first request, and on the next"));
    } else if is_chained && says(&ask(rehearsal, Some(&in_full), NEXT).await?, &word) {
        let how = second.map_or_else(|fault| format!("refused ({})", describe(&fault)), |_| "dropped".to_owned());
        return Ok(Finding::fail(
            format!("followed in full, but {how} on a chained request"),
            &format!("{AS_DEVELOPER} {REPLAY}"),
        ));
    }
    Ok(Finding::unsure(format!("followed once, but not on the next request: {}", quote(&second?.text))))
}

async fn parallel_calls(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    let alpha = code_word(rehearsal);
    let beta = format!("{}X", code_word(rehearsal));
    rehearsal.assistant.toolbox = Toolbox(vec![(look_up_tool(alpha.clone(), beta.clone()), Policy::Allow)]);

    let (mut reply, mut result) = play_calls(rehearsal).await?;
    // Chaining has its own check, so if the outputs are refused on a chain, they are also tried without one.
    if reply.stored && result.as_ref().is_err_and(|fault| fault.cause != Cause::Transient) {
        rehearsal.assistant.settings.state = StateMode::Replay;
        let replayed = play_calls(rehearsal).await?;
        reply = replayed.0;
        result = replayed.1;
    }
    let count = reply.calls().count();
    if reply.inconsistent_calls > 0 {
        let advice = format!(
            "Baton runs every call that either has. To be safe, set params.parallel_tool_calls = false. {OTHER_API}"
        );
        return Ok(Finding::fail("the stream and the final response do not list the same calls", &advice));
    } else if count == 0 || reply.incomplete.is_some() {
        return Ok(Finding::unsure(format!("the model called no tool: {}", quote(&reply.text))));
    }
    Ok(match result {
        Err(fault) if fault.cause != Cause::Transient => {
            Finding::fail(format!("it refused the calls' outputs ({})", describe(&fault)), OTHER_API)
        }
        Err(fault) => fault.into(),
        Ok(_) if count == 1 => Finding::unsure("one call came where two were asked for; its output was accepted"),
        Ok(reply) if says(&reply, &alpha) && says(&reply, &beta) => {
            Finding::pass(format!("{count} calls came, and both outputs reached the model"))
        }
        Ok(reply) => Finding::unsure(format!(
            "{count} calls came, but the model did not repeat their outputs: {}",
            quote(&reply.text)
        )),
    })
}

fn look_up_tool(alpha: String, beta: String) -> Rc<Tool> {
    let parameters = json!({ "type": "object", "properties": { "key": { "type": "string" } }, "required": ["key"] });
    let tool = Tool {
        description: "Looks up the value of one key.".to_owned(),
        ..Tool::new("look_up", parameters, Rc::new(Client))
    };
    canned::instead_of(
        &tool,
        move |arguments: &Value| if arguments.to_string().contains("alpha") { alpha.clone() } else { beta.clone() },
    )
}

/// Gives the reply that should have made the calls, and what came of the turn's last request.
async fn play_calls(rehearsal: &mut Rehearsal) -> Result<(Reply, Result<Reply, Fault>), Fault> {
    let task = "Call look_up twice, in parallel: once with key \"alpha\" and once with key \"beta\". Then repeat both results.";
    let played = rehearsal.play(None, task).await.map_err(|error| Fault::invalid(error.message))?;
    let last = played.requests.last().map_or(Err(Fault::timeout(TURN_TIMEOUT)), |request| request.result.clone());
    let first_reply = played.requests.into_iter().find_map(|request| request.result.ok());
    Ok((first_reply.map_or(last.clone(), Ok)?, last))
}

/// The prompt does not mention the schema, so only a server that applies it can pass.
async fn schema(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    let properties =
        json!({ "sky_colour": { "type": "string", "enum": ["blue", "green"] }, "is_sure": { "type": "boolean" } });
    let required = ["sky_colour", "is_sure"];
    let schema = Rc::new(Schema::new(
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
    ));
    rehearsal.assistant.output_schema = Some(schema.clone());
    let reply = ask(rehearsal, None, "What colour is a clear sky? Be brief.").await?;
    Ok(match schema.read(&reply.text) {
        Ok(_) => Finding::pass(format!("the answer fits: {}", quote(&reply.text))),
        Err(_)
            if reply.status() != Status::Completed
                && (reply.text.is_empty() || reply.text.trim_start().starts_with('{')) =>
        {
            Finding::unsure("the answer was refused or cut short")
        }
        Err(_) => Finding::fail(
            format!("it ignores the format (text.format, or response_format): {}", quote(&reply.text)),
            &format!("With `output_schema`, turns would end as output_invalid. {OTHER_API}"),
        ),
    })
}

async fn truncation(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    limit_output(rehearsal, FEW_TOKENS);
    let reply = ask(rehearsal, None, "Count from 1 to 500, separated by spaces.").await?;
    Ok(match (&reply.incomplete, reply.usage.map(|usage| usage.output_tokens)) {
        (Some(reason), _) => Finding::pass(format!("a cut answer is incomplete ({})", json::wire_name(reason))),
        (None, Some(tokens)) if tokens > FEW_TOKENS + FEW_TOKENS => Finding::fail(
            format!("it ignores the limit: {tokens} tokens for a limit of {FEW_TOKENS}"),
            "On a chat provider, set params.max_tokens.",
        ),
        (None, Some(tokens)) if tokens >= FEW_TOKENS => Finding::fail(
            format!("it hides truncation: it says completed at the limit of {tokens} tokens: {}", quote(&reply.text)),
            OTHER_API,
        ),
        _ => Finding::unsure(format!("the answer did not clearly reach the limit: {}", quote(&reply.text))),
    })
}

async fn tracing(rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    limit_output(rehearsal, FEW_TOKENS);
    change_route(rehearsal, |route| route.model = "baton-doctor-no-such-model".to_owned());
    let (_, request) = observe(rehearsal, None, "Reply with OK.").await?;
    Ok(match (request.result, request.upstream_request_id) {
        (Ok(_), _) => Finding::unsure("it answers to any model name, so no failure could be provoked"),
        (Err(fault), None) if matches!(fault.code, Code::UpstreamTimeout | Code::UpstreamDisconnected) => {
            Finding::unsure(format!("it did not answer ({})", describe(&fault)))
        }
        (Err(fault), Some(id)) => Finding::pass(format!("a failure has the request id {id} ({})", describe(&fault))),
        (Err(_), None) => Finding::fail(
            "a failure has no x-request-id",
            "Match failures by the times in Baton's traces, or put a gateway in front.",
        ),
    })
}

/// An MCP server is offered under approval, so that none of its tools can run.
async fn hosted(tool: &Rc<Tool>, rehearsal: &mut Rehearsal) -> Result<Finding, Fault> {
    rehearsal.assistant.toolbox = Toolbox(vec![(tool.clone(), Policy::Ask)]);
    match ask(rehearsal, None, "Reply with OK. Use no tool.").await {
        Ok(_) => Ok(Finding::pass("the model accepts it")),
        Err(fault) if fault.cause == Cause::Transient => Err(fault),
        Err(fault) => {
            Ok(Finding::fail(describe(&fault), "Remove it from the agent's `tools`, or choose a model that has it."))
        }
    }
}
