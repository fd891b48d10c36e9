// Each bug replaces one piece of the source. The simulation must then fail, with a message that `caught` matches.
export const BUGS = [
  {
    name: "a restart runs any unanswered call again",
    file: "crates/engine/src/rules/recovery.rs",
    sound: "if call.is_idempotent && may_go_on(t)",
    faulty: "if may_go_on(t)",
    caught: /a side effect ran twice/,
  },
  {
    name: "the pointer moves to a response that the provider did not store",
    file: "crates/engine/src/rules/replies.rs",
    sound: ".filter(|_| reply.stored)",
    faulty: "",
    caught: /the model saw .* but the user saw|an output with no call/,
  },
  {
    name: "a repair drops all earlier turns",
    file: "crates/engine/src/rules/items.rs",
    sound: "add_all(t, attempt, context.first_unsent())",
    faulty: `add_all(t, attempt, match attempt.repairs_made.is_empty() {
      true => context.first_unsent(),
      false => context.first_unsent().max(Position::start_of(t.turn.number)),
    })`,
    caught: /the model saw .* but the user saw/,
  },
  {
    name: "a repair withholds what a provider had accepted",
    file: "crates/engine/src/rules/repairs.rs",
    sound: "omission(t, attempt, what, context.accepted..limit)",
    faulty: "omission(t, attempt, what, context.beginning()..limit)",
    caught: /withheld .* for no reason/,
  },
  {
    name: "a filtered message takes the stopped turn before it out of the context",
    file: "crates/engine/src/rules/faults.rs",
    sound: "input.unwrap_or(t.turn.context.accepted)",
    faulty: "t.turn.context.accepted",
    caught: /withheld .* for no reason/,
  },
  {
    name: "a recorded result is ignored",
    file: "crates/engine/src/rules/side_effects.rs",
    sound: "if !t.turn.work.replaces_a_turn {",
    faulty: "if true {",
    caught: /a replacing turn repeated a side effect/,
  },
  {
    name: "the note on the calls that a branch leaves behind is left out",
    file: "crates/engine/src/rules/start.rs",
    sound: "t.append(vec![note]);",
    faulty: "drop(note);",
    caught: /the model saw .* but the user saw .*<note /,
  },
  {
    name: "a KV write that timed out is taken to have failed",
    file: "src/conversation/chores/publication.rs",
    sound: "None => publication.in_doubt_until = host.now() + KV_DOUBT,",
    faulty: "None => {}",
    caught: /KV is behind|the pointer came back to KV/,
  },
  {
    name: "retention takes a broken configuration for a removed agent",
    file: "src/conversation/chores/agent_lookup.rs",
    sound: "config.ensure_valid()?;",
    faulty: "",
    caught: /retention deleted under a broken configuration/,
  },
];
