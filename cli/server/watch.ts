import { realpathSync, statSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { isIgnoredFile, PACKAGE_PART } from "../../src/packages/sources/source.ts";
import { messageOf } from "../../src/platform/errors.ts";

/** An editor's save is several events, and a checkout is many. */
const QUIET_MS = 100;

export interface Watcher {
  close(): Promise<void>;
}

function watchPackage(path: string, changed: () => void): () => void {
  const real = realpathSync(path);
  const isFolder = statSync(real).isDirectory();
  // An archive is often replaced, not rewritten, and a watch on the file would end with it.
  const events = Deno.watchFs(isFolder ? real : dirname(real), { recursive: isFolder });
  function matters(file: string): boolean {
    if (!isFolder) return file === real;
    // The data folder may lie inside the package, and its writes must not start an install.
    const names = relative(real, file).split(sep);
    return PACKAGE_PART.test(names[0]) && !names.some(isIgnoredFile);
  }
  let timer: ReturnType<typeof setTimeout> | undefined;
  (async () => {
    for await (const { kind, paths } of events) {
      if (kind === "access" || !paths.some(matters)) continue;
      clearTimeout(timer);
      timer = setTimeout(changed, QUIET_MS);
    }
  })().catch((error) => console.error(`${path} is no longer watched: ${messageOf(error)}`));
  return () => {
    clearTimeout(timer);
    events.close();
  };
}

/** Calls `apply` for a package or a single file that has changed, never for two at once. */
export function watchPaths(paths: string[], apply: (path: string) => Promise<void>): Watcher {
  const waiting = new Set<string>();
  let queue = Promise.resolve();
  function enqueue(path: string): void {
    if (waiting.has(path)) return;
    waiting.add(path);
    queue = queue.then(() => (waiting.delete(path), apply(path))).catch((error) =>
      console.error(`${messageOf(error)}\nStill serving the last good state.`)
    );
  }
  // A path that is missing is reported by the install that follows.
  const stops = paths.filter((path) => statSync(path, { throwIfNoEntry: false }))
    .map((path) => watchPackage(path, () => enqueue(path)));
  return {
    close() {
      stops.forEach((stop) => stop());
      return queue;
    },
  };
}
