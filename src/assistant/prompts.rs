//! Writes each kind of question as a request for one model.

use baton_engine::Question;
use baton_protocol::digest::digest;
use baton_provider::dialect::Dialect;
use baton_provider::fault::Fault;
use baton_provider::item::Item;
use baton_provider::prompt::{InstructionsAs, Prompt, Pseudonyms, ToolSpec};
use baton_provider::writer::RequestBody;

use super::definition::Assistant;
use crate::config::agent::Route;

pub fn encode(
    assistant: &Assistant,
    route: &Route,
    dialect: &Dialect,
    question: &Question,
) -> Result<RequestBody, Fault> {
    let api = route.provider.api.rules();
    let pseudonyms = Pseudonyms {
        conversation: digest(&[&assistant.owner.conversation_key(&assistant.conversation_id)]),
        user: assistant.owner.key(),
    };
    let as_agent = |instructions, items| Prompt {
        instructions_as: assistant.settings.instructions_as,
        tools: assistant.toolbox.specs(),
        output_schema: assistant.output_schema.as_ref().map(|schema| &schema.json),
        pseudonyms: Some(&pseudonyms),
        ..plain_prompt(route, dialect, instructions, items)
    };
    match question {
        Question::Step { instructions, previous, items, store } => api.encode(&Prompt {
            store: *store,
            background: assistant.settings.is_background,
            previous: previous.clone(),
            ..as_agent(instructions, items)
        }),
        Question::Probe { instructions, items } => {
            let mut prompt = as_agent(instructions, items);
            // The provider could run an MCP call before the probe is hung up on.
            for tool in &mut prompt.tools {
                if let ToolSpec::HostedMcp { needs_approval, .. } = tool {
                    *needs_approval = true;
                }
            }
            api.encode(&prompt)
        }
        Question::Summary { instructions, text } => {
            let items = [Item::user(text)];
            let mut prompt = plain_prompt(route, dialect, instructions, &items);
            // The agent's limit on its answers would cut the summary short.
            prompt.params.retain(|name, _| !name.starts_with("max_") && name != "context_management");
            api.encode(&prompt)
        }
        Question::Rejoin(_) => Err(Fault::invalid("a response that is rejoined has no request")),
    }
}

/// Makes a prompt with no tools and no format, of which the provider stores nothing.
fn plain_prompt<'a>(route: &'a Route, dialect: &'a Dialect, instructions: &'a str, items: &'a [Item]) -> Prompt<'a> {
    Prompt {
        model: &route.model,
        params: route.params.clone(),
        omit: &route.provider.omit,
        dialect,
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
