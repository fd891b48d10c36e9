export { Gate } from "./gate.ts";
export type { ModelRequest, RecordedRequest } from "./request.ts";
export type { Answer, Part, Reply, Responder } from "./script.ts";
export { DEFECTS, type Defect, type Settings } from "./settings.ts";
export { startSimulator, type Simulator } from "./simulator.ts";
export { textOf, type Item } from "./wire.ts";
