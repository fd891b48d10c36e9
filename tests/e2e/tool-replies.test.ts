// The model reads what the tool answered.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { oneCall, varsForTools } from "./support/one-call.ts";
import { shared, startStage } from "./support/stage.ts";

const { chat } = await shared(
  startStage((url) => ({
    vars: varsForTools({
      read: { http: { method: "GET", url }, max_output_bytes: 1000 },
      write: { http: { url } },
      graph: { http: { url }, pick: ["data.orders.id"] },
    }),
  })),
);
const answered = (tool, reply) => oneCall(chat("allow"), tool, {}, reply);
const typed = (type, bytes, status = 200) =>
  new Response(bytes, { status, headers: { "content-type": type } });

const TOKYO_IN_SHIFT_JIS = Buffer.from("938c8b9e", "hex");
const PNG_START = Buffer.from("89504e470d0a1a0a0000000d49484452000000010000000108060000", "hex");

describe("a tool's reply", { concurrency: true }, () => {
  test("of 5xx leaves a call unknown, unless it is idempotent", async () => {
    const write = await answered("write", typed("text/plain", "trace", 504));
    assert.equal(write.status, "unknown");
    assert.match(write.told, /HTTP 504\. It may have taken effect/);
    assert.equal((await answered("read", typed("text/plain", "trace", 504))).status, "error");
  });

  test("of a redirect leaves a call unknown, unless it is idempotent, and is not followed", async () => {
    for (const status of [301, 302, 307, 308]) {
      const redirect = () => new Response(null, { status, headers: { location: "/orders/7" } });
      const own = chat("allow");
      const write = await oneCall(own, "write", {}, redirect());
      assert.deepEqual([write.status, own.calls.length], ["unknown", 1]);
      assert.match(write.told, /a redirect, which is not followed\. It may have taken effect/);
      assert.equal((await answered("read", redirect())).status, "error");
    }
  });

  test("of 303 is a success, and gives only the path of its result", async () => {
    const headers = { location: "http://127.0.0.1:1/orders/17?key=hidden" };
    const { status, told } = await answered("write", new Response(null, { status: 303, headers }));
    assert.deepEqual(
      [status, told],
      ["ok", "Done (HTTP 303). The result is at /orders/17, and was not fetched."],
    );
  });

  for (const [type, bytes, text] of [
    ["text/plain; charset=Shift_JIS", TOKYO_IN_SHIFT_JIS, "東京"],
    ['text/csv;CHARSET="iso-8859-1"', Buffer.from("80e9", "hex"), "€é"],
    ["text/plain; charset=utf-8", Buffer.from("\ufeff東京", "utf16le"), "東京"],
    ["application/csv", Buffer.from("René;Zürich;Köln", "latin1"), "René;Zürich;Köln"],
    ["text/plain", Buffer.from("Café crème", "latin1"), "Café crème"],
    ["application/yaml", Buffer.from("c3a9ff20", "hex"), "é\ufffd "],
    ["application/json", Buffer.from("\ufeff{}"), "{}"],
    ["text/html", Buffer.from('<meta charset="latin1">é', "latin1"), '<meta charset="latin1">é'],
  ]) {
    test(`is decoded as a browser decodes ${type}`, async () => {
      assert.equal((await answered("read", typed(type, bytes))).told, text);
    });
  }

  test("is decoded when it is a refusal, or is picked from", async () => {
    const refusal = await answered("read", typed("text/plain; charset=sjis", TOKYO_IN_SHIFT_JIS, 404));
    assert.match(refusal.told, /404: 東京$/);
    const json = '{"data":{"orders":[{"id":"é"}]}}';
    const picked = await answered(
      "graph",
      typed("application/json; charset=latin1", Buffer.from(json, "latin1")),
    );
    assert.equal(picked.told, json);
  });

  test("is marked as cut even if its text is shorter than its bytes", async () => {
    const { told } = await answered(
      "read",
      typed("text/plain; charset=utf-16", Buffer.from("a".repeat(9000), "utf16le")),
    );
    assert.match(told, /^a+\n\[Cut: /);
  });

  test("is named if it is binary, whatever its label", async () => {
    for (const type of ["image/png", "application/octet-stream", "text/plain"]) {
      const { status, told } = await answered("read", typed(type, PNG_START));
      assert.deepEqual(
        [status, told],
        ["ok", `[The reply is binary data (${type}), which cannot be shown as text.]`],
      );
    }
    assert.equal((await answered("read", typed("application/octet-stream", "a,b"))).told, "a,b");
  });

  test("is an error if `pick` finds nothing in it, and is still kept back", async () => {
    const errors = [{ message: "card 4242" }];
    for (const reply of [{ errors }, { data: null, errors }, { message: "card 4242" }]) {
      const { status, told } = await answered("graph", reply);
      assert.equal(status, "error");
      assert.match(told, /none of the fields expected \(data\.orders\.id\)/);
      assert.equal(told.includes("`errors`"), "errors" in reply);
      assert.doesNotMatch(told, /4242/);
    }
  });

  test("may pick an empty list or a null, and says if there were errors beside what it picked", async () => {
    for (const orders of [[], null]) {
      const { status, told } = await answered("graph", { data: { orders }, errors: [] });
      assert.deepEqual([status, JSON.parse(told)], ["ok", { data: { orders } }]);
    }
    const partial = await answered("graph", { data: { orders: [{ id: 1 }] }, errors: [{}] });
    assert.match(partial.told, /"id":1.*also has `errors`/s);
  });
});
