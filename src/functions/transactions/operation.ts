/** One `raisin.nodes` call, in a form that a transaction can execute more than once. */
import type { Action } from "../../audit/trail.ts";
import type { Editor } from "../../content/editor.ts";
import type { Reader } from "../../content/reader.ts";
import { CurrantError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/secrets/tokens.ts";

interface OperationScope {
  workspace: string;
  /** The roots of the subtrees that it reads or changes. */
  paths: string[];
  /** The arguments of the call, which count towards a transaction's size. */
  args: unknown;
}

export interface ReadOperation extends OperationScope {
  read(reader: Reader): Promise<unknown>;
}

export interface WriteOperation extends OperationScope {
  /** For the audit log. */
  action: Action;
  /** It changes only the content of the node at `paths[0]`. */
  isUpdate?: boolean;
  write(editor: Editor): Promise<unknown>;
}

export type Operation = ReadOperation | WriteOperation;

/** What a function observes of an operation. */
export type Outcome = { value: unknown; error?: undefined } | { error: CurrantError };

/** Rethrows an error that depends on load or on a failure, and not on the stored nodes. */
export async function captureOutcome(execute: () => Promise<unknown>): Promise<Outcome> {
  try {
    return { value: await execute() };
  } catch (error) {
    if (error instanceof CurrantError && error.status < 429) return { error };
    throw error;
  }
}

export function hashOutcome(outcome: Outcome): string {
  return sha256(JSON.stringify(outcome));
}
