// What a new configuration, right or wrong, does to the conversations that already exist.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { VARS as SAMPLE_VARS } from "../stored-formats/sample.ts";
import { agent, Chat } from "./support/chat.ts";
import { eventually, Gate, startBaton } from "./support/index.ts";
import { each, ending, refusal } from "./support/readings.ts";
import { startChats, startStage } from "./support/stage.ts";

const SECOND_IN_DAYS = 1 / 86_400;
/** Long enough for a test to kill the Worker before a deadline, even on a busy machine. */
const DUE_SECONDS = 4;
const AGENT_CLOCK = agent({ state: "pointer", resume_seconds: DUE_SECONDS + 2 });

function erased(baton, word, timeoutMs = 30_000) {
  return eventually(() => assert.ok(!baton.storedText().includes(word), `${word} is stored.`), timeoutMs);
}

/**
 * Stores a word that an alarm erases after the test's own deadline. Once it is gone, the Worker has
 * had its chance to do the wrong thing, and a test can check that it did not.
 */
async function startClock(baton) {
  await new Chat(baton, "clock").ask("Tick-tock");
  return { runOut: () => erased(baton, "Tick-tock") };
}

async function pointerInKv(baton, chat) {
  const kv = await baton.kv();
  const { keys } = await kv.list({ prefix: "pointer:" });
  const records = await Promise.all(keys.map(({ name }) => kv.get(name, "json")));
  return records.find((record) => record.conversation_id === chat.id);
}

for (const [what, spoil] of Object.entries({
  "has a typo": (table) => ({ ...table, lable: "Shop" }),
  "is missing": () => undefined,
})) {
  describe(`while an agent's variable ${what}`, () => {
    test("a retention that falls due deletes nothing", async () => {
      const fleeting = agent({ retention_days: DUE_SECONDS * SECOND_IN_DAYS });
      await using baton = await startChats({ vars: { AGENT_CLOCK, AGENT_CHAT: fleeting } });
      const chat = new Chat(baton);
      await chat.ask("My name is Ada");
      const clock = await startClock(baton);
      // This deploy meant to take `retention_days` away.
      await baton.restart({ AGENT_CHAT: spoil(agent()) });
      await clock.runOut();
      await baton.restart({ AGENT_CHAT: agent() });
      assert.equal((await chat.reloaded()).input, "My name is Ada");
      assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
    });

    test('the text of state = "pointer" is still erased', async () => {
      const discreet = agent({ state: "pointer", resume_seconds: DUE_SECONDS });
      await using baton = await startChats({ vars: { AGENT_CLOCK, AGENT_CHAT: discreet } });
      await new Chat(baton).ask("My name is Zebedee");
      await baton.kill();
      assert.match(baton.storedText(), /Zebedee/);
      await baton.restart({ AGENT_CHAT: spoil(discreet) });
      await erased(baton, "Zebedee");
    });

    test("KV gets no pointer without the agent's instructions", async () => {
      await using baton = await startChats({ faultyKv: true, vars: { AGENT_CLOCK, AGENT_CHAT: agent() } });
      const chat = new Chat(baton);
      // KV is down at first, so that the pointer is still owed when the deploy comes.
      await baton.setKvFaults({ down: true });
      await chat.ask("Hello");
      const clock = await startClock(baton);
      await baton.kill();
      await baton.setKvFaults({});
      await baton.restart({ AGENT_CHAT: spoil(agent()) });
      await clock.runOut();
      const early = await pointerInKv(baton, chat);
      if (early) assert.equal(early.instructions, agent().instructions);

      await baton.restart({ AGENT_CHAT: agent() });
      await eventually(async () => {
        assert.equal((await pointerInKv(baton, chat))?.instructions, agent().instructions);
      }, 120_000);
    });
  });
}

describe("retention_days reaches an idle conversation that nobody touches", { concurrency: true }, () => {
  for (const [how, before] of Object.entries({ set: {}, shortened: { retention_days: 30 } })) {
    test(`when it is ${how}`, async () => {
      await using baton = await startChats({ vars: { AGENT_CHAT: agent(before), AGENT_OTHER: agent() } });
      const [bystander, chat] = [new Chat(baton, "other"), new Chat(baton)];
      await bystander.ask("I am Barnaby");
      await chat.ask("I am Peregrine");
      // Work that is still owed would wake the conversation after the deploy, and hide a missing sweep.
      await eventually(async () => {
        assert.equal((await pointerInKv(baton, chat))?.response_id, chat.requests[0].responseId);
        const { rows } = (await baton.admin.get("/v1/admin/usage")).body;
        assert.ok(rows.some(({ user }) => user.subject === chat.sub));
      });

      await baton.restart({ AGENT_CHAT: agent({ retention_days: SECOND_IN_DAYS }) });
      assert.equal((await baton.client().get("/health")).status, 200);
      await erased(baton, "Peregrine", 60_000);
      assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
      assert.equal((await bystander.reloaded()).input, "I am Barnaby");
    });
  }

  test("when an earlier release stored it", async () => {
    await using baton = await startBaton({
      storage: join(import.meta.dirname, "../stored-formats/1/storage"),
      vars: { AGENT_SAMPLE: { ...SAMPLE_VARS.AGENT_SAMPLE, retention_days: SECOND_IN_DAYS } },
    });
    await eventually(() => assert.match(baton.storedText(), /Auf Deutsch/));
    assert.equal((await baton.client().get("/health")).status, 200);
    await erased(baton, "Auf Deutsch", 60_000);
  });
});

test("disabling an agent while a call is open ends the turn as agent_disabled", async () => {
  const shop = { tools: { refund: "allow" } };
  await using stage = await startStage((url) => ({
    vars: { AGENT_SHOP: shop, TOOL_REFUND: { http: { url } } },
  }));
  const [chat, held] = [stage.chat("shop").queue([{ call: "refund" }]), new Gate()];
  chat.tool = () => held.pass();
  const turn = await chat.send();
  await held.reached;
  await stage.baton.restart({ AGENT_SHOP: { ...shop, enabled: false } });
  await eventually(async () => assert.notEqual((await chat.reloaded()).status, "running"), 60_000);
  const whole = await (await chat.resume(turn)).collect();
  assert.equal(ending(whole), "failed: agent_disabled");
  assert.deepEqual(each(whole, "tool.result", "status"), ["unknown"]);
  assert.deepEqual([chat.calls.length, chat.requests.length], [1, 1]);
});
