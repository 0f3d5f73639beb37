/** Two stdio servers, of which one runs in bubblewrap, and the check that no process is left. */
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { family } from "../../../bench/harness/usage.ts";
import { waitUntil } from "../../../bench/harness/waiting.ts";
import { findProcessIds } from "../../support/programs.ts";
import type { Life } from "./server-run.ts";

/** In the command line of every stdio server of this run, and of its child. */
export const STDIO_MARKER = crypto.randomUUID();

const SERVER = fileURLToPath(new URL("stdio-server.ts", import.meta.url));
const run = [Deno.execPath(), "run", "-A", "--no-config", SERVER, STDIO_MARKER];
const commands = { sandboxed: { run }, unsandboxed: { run, sandbox: false } };

export const STDIO_SLUGS = Object.keys(commands);
export const COMMANDS_TOML = stringify({ commands });

/** Runs `stop`, after which neither a descendant of the server nor any stdio server may remain. */
export async function checkProcessesEnd(
  { server, findings }: Life,
  stop: () => PromiseLike<void>,
): Promise<void> {
  const descendants = family(server.pid);
  // Every command line ends with NUL, and a zombie has none.
  const listRemaining = (): number[] =>
    findProcessIds("\0").filter((pid) => descendants.includes(pid))
      .concat(findProcessIds(STDIO_MARKER));
  await stop();
  await waitUntil("every process has ended", () => Promise.resolve(listRemaining().length === 0))
    .catch(() => findings.fault("processes left running", listRemaining().join(" ")));
}
