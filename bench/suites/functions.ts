import type { Call } from "../harness/calls.ts";
import { comparison, type Target, type Workload } from "../harness/comparison.ts";
import { DESCRIPTION } from "../shop/echo.ts";
import { currantFunctions } from "../targets/currant-functions.ts";
import { sdkFunctions } from "../targets/sdk-functions.ts";

const LISTED = 200;

function withTools(count: number): Record<string, () => Promise<Target>> {
  return { currant: () => currantFunctions(count), sdk: () => sdkFunctions(count) };
}

export function drawEcho(): Call {
  const message = crypto.randomUUID();
  // Once in the text block, and once as structured content.
  return { arguments: { message }, expect: { text: message, times: 2 } };
}

export const echoCall: Workload<Target> = { method: "tools/call", tool: "echo", draw: drawEcho };

export const functions = comparison({
  name: "functions",
  about: "an echo tool; only Currant checks a key and runs it in a sandbox",
  targets: withTools(1),
  workloads: { echo: echoCall },
});

export const listing = comparison({
  name: "listing",
  about: `tools/list of ${LISTED} tools; only Currant checks a key`,
  targets: withTools(LISTED),
  workloads: {
    tools_list: {
      method: "tools/list",
      draw: () => ({ expect: { text: DESCRIPTION, times: LISTED } }),
    },
  },
});
