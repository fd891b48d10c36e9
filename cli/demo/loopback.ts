import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

export interface Loopback {
  origin: string;
  stop(): Promise<void>;
}

export async function serveOnLoopback(listener: RequestListener, port = 0): Promise<Loopback> {
  // An idle connection that the server closes can race with its reuse, so they stay open.
  const server = createServer({ keepAliveTimeout: 0 }, listener).listen(port, "127.0.0.1");
  await once(server, "listening");
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
