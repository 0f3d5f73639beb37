import { SYSTEM_PRINCIPAL } from "../src/access/principal.ts";
import type { AuditLog } from "../src/audit/audit-log.ts";
import { NO_REPO } from "../src/audit/entry.ts";
import { codeOf } from "../src/audit/trail.ts";

export interface Deed {
  name: string;
  repo?: string;
  target?: string;
}

/** Does and records what a command does straight on the store, where no route sees it. */
export async function audited<T>(
  audit: AuditLog,
  { name, repo = NO_REPO, target }: Deed,
  work: () => Promise<T>,
): Promise<T> {
  const started = performance.now();
  const record = (outcome: "ok" | "error", error?: string): void =>
    audit.add(repo, {
      ...{ user: SYSTEM_PRINCIPAL.id, credential: "cli", kind: "admin", name, target },
      ...{ outcome, error, duration_ms: performance.now() - started },
    });
  try {
    const result = await work();
    record("ok");
    return result;
  } catch (error) {
    record("error", codeOf(error));
    throw error;
  }
}
