import { TriangleAlert } from "lucide";
import type { EarlierRun } from "../client/index.ts";
import { Callout } from "./controls.tsx";
import { moment } from "./format.ts";

function whatHappened({ at, status }: EarlierRun): string {
  if (status === "ok") return `It ran on ${moment(at)}.`;
  if (status === "unknown") return `It was sent on ${moment(at)}, and no reply came.`;
  return `It ran on ${moment(at)}, and did not succeed.`;
}

/** Warns whoever decides on a call that the same call was made before, so that nothing happens twice unawares. */
export function RanBefore({ earlier }: { earlier?: EarlierRun | null }) {
  if (!earlier) return null;
  const title =
    earlier.status === "unknown" ? "This same call may have run already" : "This same call already ran";
  return (
    <Callout tone="warn" icon={TriangleAlert} title={title}>
      {whatHappened(earlier)} Approving runs it again.
    </Callout>
  );
}
