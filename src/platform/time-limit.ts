import { createContext, Script } from "node:vm";

let stage: { context: { work?: () => unknown }; script: Script } | undefined;

/** Runs synchronous `work`, and gives undefined if it had to be cut off after `limitMs`. */
export function withTimeLimit<T>(limitMs: number, work: () => T): T | undefined {
  const { context, script } = stage ??= { context: createContext(), script: new Script("work()") };
  context.work = work;
  try {
    return script.runInContext(context, { timeout: limitMs });
  } catch (error) {
    if ((error as { code?: string } | null)?.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
  } finally {
    context.work = undefined;
  }
}
