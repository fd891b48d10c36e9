import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { assertRefused, ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";
import { jsonLines } from "./support/verify.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const stage = await shared(
  startStage(() => ({
    build: measurableBuild(),
    vars: { PROVIDER_CHAT: { api: "chat" }, AGENT_SEES: {}, AGENT_CHAT: { provider: "chat" } },
  })),
);

const dataUrl = (type, bytes) => `data:${type};base64,${bytes.toString("base64")}`;
const [png, pdf] = [randomBytes(301), randomBytes(500)];
const image = { type: "image", url: dataUrl("image/png", png) };
const file = { type: "file", url: dataUrl("application/pdf", pdf), filename: "Résumé.pdf" };
const withParts = (chat, ...parts) => ({ input: [{ type: "text", text: chat.greeting }, ...parts] });
// The provider would fetch these. Nothing here does.
const linked = (type, name) => ({ type, url: `https://127.0.0.1/${name}` });

async function download(chat, { file_id }) {
  return Buffer.from(await (await chat.user.fetch("GET", `${chat.path}/files/${file_id}`)).arrayBuffer());
}

describe("attachments", { concurrency: true }, () => {
  test("reach the Responses API inline or by URL, and show by reference", async () => {
    const chat = stage.chat("sees");
    const links = [linked("image", "a.png"), linked("file", "b.pdf")];
    const turn = await chat.turn(withParts(chat, image, file, ...links));
    assert.deepEqual(chat.requests[0].body.input[0].content.slice(1), [
      { type: "input_image", detail: "auto", image_url: image.url },
      { type: "input_file", filename: file.filename, file_data: file.url },
      { type: "input_image", detail: "auto", image_url: links[0].url },
      { type: "input_file", file_url: links[1].url },
    ]);
    const { input } = turn.events[0];
    const facts = input.slice(1, 3).map(({ media_type, bytes, url }) => [media_type, bytes, url]);
    assert.deepEqual(facts, [
      ["image/png", 301, undefined],
      ["application/pdf", 500, undefined],
    ]);
    assert.deepEqual([await download(chat, input[1]), await download(chat, input[2])], [png, pdf]);
    assert.deepEqual((await chat.reloaded()).input, input);

    await chat.turn({ input, parent: null });
    assert.deepEqual(chat.requests[1].body.input, chat.requests[0].body.input);
    const other = stage.chat("sees");
    assertRefused(await other.post({ input }), 400, "invalid_request");
  });

  test("reach Chat Completions in its own form, on later turns too", async () => {
    const chat = stage.chat("chat");
    await chat.turn(withParts(chat, image, file));
    await chat.turn();
    assert.deepEqual(chat.requests[1].body.messages[0].content.slice(1), [
      { type: "image_url", image_url: { url: image.url } },
      { type: "file", file: { filename: file.filename, file_data: file.url } },
    ]);
  });

  test("a file by URL, which Chat Completions cannot carry, fails the turn and is not dropped", async () => {
    const chat = stage.chat("chat");
    const turn = await chat.turn(withParts(chat, linked("file", "b.pdf")));
    assert.deepEqual([ending(turn.last), chat.requests], ["failed: input_rejected", []]);
    assert.match((await chat.trace()).requests[0].error.message, /cannot fetch a file by URL/);
    assert.equal((await chat.turn()).last.status, "completed");
  });

  test("are sent as what their first bytes say that they are", async () => {
    const bytes = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), png]);
    for (const label of ["image/jpeg", "application/pdf", "application/octet-stream"]) {
      const chat = stage.chat("sees");
      await chat.turn(withParts(chat, { type: "image", url: dataUrl(label, bytes) }));
      assert.equal(chat.requests[0].body.input[0].content[1].image_url, dataUrl("image/png", bytes));
    }
    const heic = { type: "image", url: dataUrl("image/jpeg", Buffer.from("\0\0\0\x18ftypheic")) };
    assertRefused(await stage.chat("sees").post({ input: [heic] }), 400, "invalid_request");
  });

  test("base64 as a command-line tool leaves it is accepted", async () => {
    const chat = stage.chat("sees");
    const wrapped = png.toString("base64").replaceAll("=", "").replace(/.{76}/g, "$&\r\n");
    await chat.turn(withParts(chat, { type: "image", url: `DATA:Image/PNG;base64,${wrapped}\n` }));
    assert.equal(chat.requests[0].body.input[0].content[1].image_url, image.url);
  });

  test("a wrong part is named, and nothing is stored", async () => {
    const chat = stage.chat("sees");
    for (const part of [
      { type: "image", url: dataUrl("image/svg+xml", png) },
      { type: "image", url: 'data:image/png;base64,AAAA"},{"x' },
      { type: "image", url: "data:image/png;base64," },
      { type: "file", url: "ftp://127.0.0.1/a.pdf" },
      { type: "file", file_id: "file-of-the-provider" },
      { type: "audio", url: image.url },
    ]) {
      const result = await chat.post(withParts(chat, part));
      assertRefused(result, 400, "invalid_request");
      assert.match(result.body.error.message, /input\[1\]/);
    }
    assertRefused(await chat.user.history(chat.id), 404, "not_found");
  });
});

// The isolate's 128 MB also hold the JavaScript heap, so wasm may have half.
describe("large attachments keep wasm memory under 64 MB", () => {
  const large = randomBytes(10 * 2 ** 20);
  const url = dataUrl("application/pdf", large);
  const chats = [];

  async function assertWithinMemory(t) {
    const megabytes = await wasmMegabytes(stage.baton);
    t.diagnostic(`wasm memory: ${megabytes.toFixed(1)} MB`);
    assert.ok(megabytes < 64, `${megabytes} MB`);
  }

  function assertArrivedWhole(chat) {
    const [part] = chat.requests[0].body.input[0].content.slice(1);
    assert.ok(part.file_data === url);
    // Checking 14 MB of text against the API's schemas would only take time.
    part.file_data = file.url;
  }

  test("when six of 10 MB arrive at once, and are fetched at once", async (t) => {
    chats.push(...Array.from({ length: 6 }, () => stage.chat("sees")));
    await Promise.all(
      chats.map(async (chat) => {
        const turn = await chat.turn(withParts(chat, { ...file, url }));
        assert.equal(turn.last.status, "completed");
        assertArrivedWhole(chat);
        assert.ok((await download(chat, turn.events[0].input[1])).equals(large));
      }),
    );
    await assertWithinMemory(t);
  });

  test("when three arrive at once from useChat", async (t) => {
    await Promise.all(
      [1, 2, 3].map(async () => {
        const chat = stage.chat("sees");
        const { input: parts } = withParts(chat, { ...file, url, mediaType: "application/pdf" });
        const messages = [{ id: "m1", role: "user", parts }];
        const { body } = await chat.user.post("/v1/ai-sdk/sees", { id: chat.id, messages });
        assert.match(body, /"type":"finish"/);
        assertArrivedWhole(chat);
      }),
    );
    await assertWithinMemory(t);
  });

  test("when two users are exported at once", async (t) => {
    await Promise.all(
      chats.slice(0, 2).map(async (chat) => {
        const lines = await jsonLines(await stage.baton.admin.fetch("GET", `${chat.userPath}/export`));
        assert.ok(lines.find(({ type }) => type === "file").url === url);
      }),
    );
    await assertWithinMemory(t);
  });
});
