// The plain sample has a conversation with a tool call, a picture and a branch, and one that waits.
import { startBaton } from "../e2e/support/index.ts";
import { ADMIN_PATH, copiesCatchUp, PICTURE, readAll, SUBJECT, VARS } from "./sample.ts";

export async function makePlainSample(save) {
  await using baton = await startBaton({ vars: VARS });
  const user = baton.user(SUBJECT);
  const configure = (id, body) =>
    baton.admin.call("PUT", `${ADMIN_PATH}/conversations/${id}/settings`, { body });
  const sum = { call: "calculator", arguments: { expression: "6 * 7" } };

  baton.upstream.queue([{ reasoning: "A sum." }, sum], "It is 42.", "A dot.", "Ein Punkt. ✓");
  await configure("talk", { instructions: "Be brief." });
  const first = await user.turn("talk", "What is 6 * 7?", { headers: { "idempotency-key": "first" } });
  const picture = { type: "image", url: `data:image/png;base64,${PICTURE}` };
  await user.turn("talk", { input: [picture] });
  await user.turn("talk", { input: [{ type: "text", text: "Auf Deutsch?" }, picture], parent: first.turnId });

  baton.upstream.queue([sum, { call: "current_time" }]);
  await configure("waiting", { tools: { calculator: "review" } });
  await user.turn("waiting", "What time is it?");

  await copiesCatchUp();
  await save(baton, await readAll(baton));
}
