import { useEffect } from "preact/hooks";
import { shared } from "../shared-state.ts";

/** A tab that nobody looks at asks nothing of the server, and holds none of its connections. */
export const visible = shared(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

/** Calls `act` at intervals while the page is in view. */
export function useWhileVisible(intervalMs: number, act: () => void): void {
  const watched = visible.use();
  useEffect(() => {
    if (!watched) return;
    const timer = setInterval(act, intervalMs);
    return () => clearInterval(timer);
  }, [watched]);
}
