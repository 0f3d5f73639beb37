import { Buffer } from "node:buffer";
import { RemoteError } from "../errors.ts";
import { spawnDetached } from "./spawn.ts";

/**
 * Prints a new directory's path, reads a process group's id, and blocks until end of file. It then
 * gives the group a second to exit, and another after SIGTERM. On Linux, the variable in `$1` also
 * identifies the descendants that have left the group, and tells live members from zombies.
 */
const SCRIPT = `
trap '' PIPE
marker=$1
directory=$(mktemp -d "\${TMPDIR:-/tmp}/currant-process-XXXXXXXX") || exit
echo "$directory"
exec >/dev/null 2>&1
read -r group
read -r _
list_marked() { grep -lF "$marker" /proc/[0-9]*/environ; }
is_running() { kill -s 0 -- "-$group" && { [ ! -d /proc/self ] || [ "$(list_marked)" ]; }; }
for signal in \${group:+TERM KILL}; do
  attempts=0
  while is_running && [ $((attempts += 1)) -le 20 ]; do sleep 0.05; done
  kill -s $signal -- "-$group" || break
done
for file in $(list_marked); do
  pid=\${file#/proc/}
  kill -s KILL "\${pid%/environ}"
done
rm -rf "$directory"
`;

const MARKER_VARIABLE = "CURRANT_PROCESS_ID";

/**
 * A shell that ends one server's processes and deletes its working directory when its standard input
 * closes. The kernel closes that however Currant ends, so SIGKILL is handled like any other stop.
 */
export interface Watchdog {
  directory: string;
  /** Must be added to the server's environment. */
  env: Record<string, string>;
  watchGroup(groupId: number): void;
  /** Resolves when the processes and the directory are gone. Never rejects. */
  terminate(): Promise<void>;
}

export async function startWatchdog(): Promise<Watchdog> {
  const id = crypto.randomUUID();
  const child = spawnDetached(["/bin/sh", "-c", SCRIPT, "watchdog", `${MARKER_VARIABLE}=${id}`]);
  const stdin = child.stdin.getWriter();
  const terminate = async (): Promise<void> => {
    await stdin.close().catch(() => {});
    await child.status;
  };
  const [stdout, stderr] = await Promise.all(
    [child.stdout, child.stderr].map((stream) => new Response(stream).text()),
  );
  if (!stdout) {
    await terminate();
    const message = `Cannot create a working directory: ${stderr.trim()}`;
    throw new RemoteError(message, { code: "config_error" });
  }
  return {
    directory: stdout.trimEnd(),
    env: { [MARKER_VARIABLE]: id },
    watchGroup: (groupId) => void stdin.write(Buffer.from(`${groupId}\n`)).catch(() => {}),
    terminate,
  };
}
