import { once } from "node:events";
import { connect, createServer } from "node:net";
import { serveOnLoopback } from "../../../cli/demo/loopback.ts";

/** A TCP relay to the Worker that can fail as a network does. */
export async function startRelay(target) {
  const sockets = new Set();
  let down = false;
  let loseReplyTo;

  const server = createServer((near) => {
    if (down) return near.destroy();
    const far = connect(Number(new URL(target).port), "127.0.0.1");
    for (const [socket, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => (sockets.delete(socket), other.destroy()));
    }
    let doomed = false;
    near.on("data", (bytes) => {
      if (loseReplyTo?.test(bytes.toString("latin1"))) [doomed, loseReplyTo] = [true, undefined];
      far.write(bytes);
    });
    far.on("data", (bytes) => (doomed ? near.destroy() : near.write(bytes)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Breaks the open connections. New ones work. */
    cut,
    goDown: () => ((down = true), cut()),
    comeBack: () => (down = false),
    /** The next request that matches reaches the Worker, but its reply never arrives. */
    loseReplyTo: (pattern) => (loseReplyTo = pattern),
    stop: () => (server.close(), cut()),
  };
}

/** Someone's web site, on an origin of its own. `files` maps a path to its content, or to a function. */
export async function startSite() {
  const files = {};
  const requested = [];
  const headers = {};
  const server = await serveOnLoopback(async (request, response) => {
    const path = request.url.split("?")[0];
    requested.push(path);
    const file = path === "/favicon.ico" ? "" : files[path];
    const type =
      { js: "text/javascript", png: "image/png" }[path.split(".")[1]] ?? "text/html; charset=utf-8";
    response.writeHead(file === undefined ? 404 : 200, { "content-type": type, ...headers[path] });
    response.end(typeof file === "function" ? await file() : file);
  });
  return { ...server, files, headers, requested };
}

export const htmlPage = (body) =>
  `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Shop</title><main><h1>Shop</h1>${body}</main></html>`;
