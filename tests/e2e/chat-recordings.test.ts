import assert from "node:assert/strict";
import { basename } from "node:path";
import { describe, test } from "node:test";
import { findRecordings, readRecording, recordedStream, RECORDINGS_MISSING } from "./support/recordings.ts";
import { ending, joinDeltas } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const stage = await shared(
  startStage(() => ({
    vars: { PROVIDER_CHAT: { api: "chat" }, AGENT_CHAT: { provider: "chat", max_steps: 1 } },
  })),
);

/** How each recorded failure should end the turn, and after how many requests. */
const FAILURES = {
  "tool_use_failed_error_streaming.0.sse": ["failed: upstream_error", 3],
  "tool_use_failed_error_streaming_with_text.0.sse": ["failed: upstream_error", 3],
  // It reports the token limit twice: as the finish reason, and then as an error.
  "openrouter_stream_error.0.sse": ["incomplete: max_output_tokens", 1],
  "model_name_suggestion_groq.0.404.json": ["failed: upstream_rejected", 1],
  "tool_regular_error.0.404.json": ["failed: upstream_rejected", 1],
  "tool_use_failed_error.0.400.json": ["failed: upstream_error", 3],
  "tool_use_failed_error_with_text.0.400.json": ["failed: upstream_error", 3],
  "model_name_suggestion_openai-chat.0.404.json": ["failed: upstream_rejected", 1],
  // The role is the agent's doing: no change to the user's message would help.
  "openai_o1_mini_system_role_developer.0.400.json": ["failed: upstream_rejected", 1],
  "openai_o1_mini_system_role_system.0.400.json": ["failed: upstream_rejected", 1],
  "openai_web_search_tool_model_not_supported.0.400.json": ["failed: upstream_rejected", 1],
  "openrouter_errors_raised.0.429.json": ["failed: upstream_rate_limited", 3],
};

function meaningOf(chunks) {
  const deltas = chunks.flatMap((chunk) => chunk.choices ?? []).map((choice) => choice.delta ?? {});
  const all = (field) => deltas.flatMap((delta) => delta[field] ?? []);
  const texts = (parts) =>
    parts.map((part) => (typeof part === "string" ? part : (part.text ?? ""))).join("");
  const dialects = [
    all("reasoning_content"),
    all("reasoning"),
    all("reasoning_details").map((detail) => detail.text ?? detail.summary ?? ""),
    all("content").flatMap((part) => part.thinking ?? []),
  ];
  const calls = Object.values(Object.groupBy(all("tool_calls"), ({ index }) => index)).map((fragments) => {
    const joined = (field) => fragments.map((fragment) => fragment.function[field] ?? "").join("");
    return [joined("name"), JSON.parse(joined("arguments"))];
  });
  const usage = chunks.map((chunk) => chunk.usage ?? chunk.x_groq?.usage).findLast(Boolean);
  const [, thought, answer] = /^(?:<think>(.*?)<\/think>\s*)?(.*)$/s.exec(texts(all("content")));
  return {
    outcome: calls.length > 0 ? "incomplete: max_steps" : "completed",
    text: answer,
    reasoning: dialects.map(texts).find(Boolean) ?? thought ?? "",
    calls,
    citations: all("annotations").map(({ url_citation }) => url_citation.url),
    usage: {
      input_tokens: usage.prompt_tokens,
      output_tokens: usage.completion_tokens,
      total_tokens: usage.total_tokens,
      cached_tokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
      reasoning_tokens: usage.completion_tokens_details?.reasoning_tokens ?? 0,
    },
  };
}

describe("a Chat Completions recording", { concurrency: 6, skip: RECORDINGS_MISSING }, () => {
  const names = findRecordings("*/*/chat/*.sse", "*/*/chat/*.[45][0-9][0-9].json", "*/mistral/*.chunks.txt");
  const fails = (name) => basename(name) in FAILURES;

  test("exists for each listed failure, beside those that succeed", () => {
    assert.equal(names.filter(fails).length, Object.keys(FAILURES).length);
    assert.ok(names.length > 2 * names.filter(fails).length);
  });

  for (const name of names.filter(fails)) {
    test(`${basename(name)} ends as ${FAILURES[basename(name)][0]}`, async () => {
      const status = Number(/\.(\d{3})\.json$/.exec(name)?.[1]);
      const body = readRecording(name);
      const chat = stage
        .chat("chat")
        .queue(...Array(3).fill(status ? { http: { status, body } } : { raw: body }));
      const turn = await chat.turn();
      assert.deepEqual([ending(turn.last), chat.requests.length], FAILURES[basename(name)]);
      const { error } = status ? JSON.parse(body) : recordedStream(name).events.find((chunk) => chunk.error);
      assert.ok(!JSON.stringify(turn.events).includes(error.message));
    });
  }

  for (const name of names.filter((it) => !fails(it))) {
    test(`${basename(name)} gives its text, reasoning, calls, citations and usage`, async () => {
      const { raw, events } = recordedStream(name);
      const turn = await stage.chat("chat").queue({ raw }).turn();
      const shown = {
        outcome: ending(turn.last),
        text: turn.text,
        reasoning: joinDeltas(turn.events, "reasoning.delta"),
        calls: turn.ofType("tool.called").map((call) => [call.name, call.arguments]),
        citations: turn.ofType("citation").map(({ url }) => url),
        usage: turn.last.usage,
      };
      assert.deepEqual(shown, meaningOf(events));
      assert.equal(turn.last.output_text, shown.text);
    });
  }
});
