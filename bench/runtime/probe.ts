// Reads what in-workerd/probe.ts has counted. It sees rows only from the first reading on.
import type { Runtime } from "./workerd.ts";

export type ProbeReading = {
  rows: number;
  objectRequests: number;
  /** When each alarm that is set will ring, in milliseconds since 1970. */
  alarms: number[];
  wasmBytes: number;
};

export async function readProbe({ hosts }: Runtime): Promise<ProbeReading> {
  return (await (await fetch(`http://${hosts.probe}`)).json()) as ProbeReading;
}
