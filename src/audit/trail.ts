import { ANONYMOUS, type Principal } from "../access/principal.ts";
import { CurrantError } from "../platform/errors.ts";
import type { WriteSql } from "../store/engine/database.ts";
import { type Kind, type Outcome, outcomeOfStatus } from "../telemetry/calls.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { type Span, startSpan, type TraceContext } from "../telemetry/tracing.ts";
import type { AuditLog } from "./audit-log.ts";
import type { NewEntry } from "./entry.ts";
import { redactArguments, redactText } from "./redaction.ts";

const MAX_NAME = 200;
const MAX_TARGET = 500;

/** What is known of one request. Routes fill it in as they learn more. */
export interface Origin {
  readonly audit: AuditLog;
  readonly metrics: Metrics | undefined;
  readonly requestId: string;
  /** Who has been authenticated, who may be acting as someone else. */
  user?: string;
  /** Stands in for the principal's own credential. */
  credential?: string;
  /** Whether anything has been recorded for it. */
  recorded: boolean;
  /** How many things are running for it, the request itself among them. */
  running: number;
  address(): string;
  /** The secret that it came with, which must not be kept even as an argument. */
  secret(): string | undefined;
}

/** Something that is being done. Its fields may be refined until it ends. */
export interface Action {
  kind: Kind;
  repo: string;
  branch?: string;
  principal: Principal;
  name: string;
  /** The name is that of a tool or function that exists, and so may label a metric. */
  known?: boolean;
  /** Asked only if the action is audited. */
  target?(): string | undefined;
  args?: unknown;
}

/** The way by which a call came, on which it and whatever it does in turn are recorded. */
export interface Trail {
  readonly origin: Origin;
  readonly server?: string;
  /** What the client calls itself. */
  readonly client?: string;
  readonly trace?: TraceContext;
}

export function outcomeOfError(error: unknown): Outcome {
  if (codeOf(error) === "REQUEST_CANCELLED") return "cancelled";
  return error instanceof CurrantError ? outcomeOfStatus(error.status) : "error";
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof CurrantError ? error.code : undefined;
}

/** An action from its start to its end, when it goes to the audit log, the metrics and the trace. */
export class Step {
  /** For what this step does in turn. */
  readonly trail: Trail;
  readonly #started = performance.now();
  readonly #span: Span | undefined;
  readonly #args: unknown;
  #isJournaled = false;

  /** `method` is the MCP request that asks for it, if one does. */
  constructor(trail: Trail, readonly action: Action, private readonly method?: string) {
    const { origin, server, trace } = trail;
    origin.running++;
    // Copied now, since a tool may alter what it is given.
    if (origin.audit.settings.arguments && action.args !== undefined) {
      this.#args = redactArguments(action.args, origin.secret());
    }
    this.#span = startSpan?.(
      `${method ?? "currant"}${action.known ? ` ${action.name}` : ""}`,
      method ? "SERVER" : "INTERNAL",
      trace,
      {
        "currant.repo": action.repo,
        "currant.request_id": origin.requestId,
        ...server && { "currant.server": server },
        ...method && { "mcp.method.name": method },
        ...action.known && { "gen_ai.tool.name": action.name },
      },
    );
    this.trail = this.#span ? { ...trail, trace: this.#span.context } : trail;
  }

  /** Adds the entry of a successful write to that write's transaction. */
  addToTransaction(db: WriteSql): Promise<void> {
    this.#isJournaled = true;
    return this.trail.origin.audit.addInTransaction(db, this.action.repo, this.#createEntry("ok"));
  }

  end(outcome: Outcome, error?: string): void {
    const ms = performance.now() - this.#started;
    const { origin, server } = this.trail;
    const { kind, repo, name, known } = this.action;
    origin.running--;
    origin.recorded = true;
    this.#span?.end(outcome, known && !this.method ? name : undefined);
    origin.metrics?.countCall(
      kind,
      known || server ? repo : "",
      server ?? "",
      known ? name : "",
      outcome,
      ms,
    );
    const { enabled, reads } = origin.audit.settings;
    if (!enabled || (kind === "read" && !reads && outcome !== "denied")) return;
    if (this.#isJournaled && outcome === "ok") return;
    origin.audit.add(repo, this.#createEntry(outcome, error));
  }

  #createEntry(outcome: Outcome, error?: string): NewEntry {
    const { origin, server, client } = this.trail;
    const { kind, branch, principal, name, known, target } = this.action;
    return {
      user: principal.id,
      credential: origin.credential ?? principal.credentialId,
      client: clientName(principal.consent?.clientName ?? client),
      kind,
      server,
      name: known ? name : redactText(name, MAX_NAME, origin.secret()),
      outcome,
      duration_ms: performance.now() - this.#started,
      request_id: origin.requestId,
      branch,
      target: target && redactTarget(target()),
      error,
      address: principal.id === ANONYMOUS ? origin.address() : undefined,
      acting_admin: origin.user === principal.id ? undefined : origin.user,
      arguments: this.#args,
    };
  }
}

export function redactTarget(target: string | undefined): string | undefined {
  if (!target) return undefined;
  // Or `design-tokens:/red` would be taken for a secret's name and its value.
  const [workspace] = /^[\w:-]{1,64}(?=:\/(?!\/))/.exec(target) ?? [""];
  return redactText(workspace, MAX_TARGET) + redactText(target.slice(workspace.length), MAX_TARGET);
}

/** A node as `workspace:/path`, from parts that have not been checked. */
export function nodeTarget(workspace: unknown, path: unknown, child?: unknown): string {
  const text = (part: unknown): string => typeof part === "string" ? part : "";
  const below = text(child) && `${text(path).endsWith("/") ? "" : "/"}${child}`;
  return `${text(workspace)}:${text(path)}${below}`;
}

export function clientName(given: string | undefined): string | undefined {
  return given?.slice(0, 100);
}

/** Does `work` as a step that fails if `work` throws. With no trail, it only does the work. */
export async function recording<T>(
  trail: Trail | undefined,
  action: Action,
  work: (step: Step | undefined) => Promise<T>,
): Promise<T> {
  const step = trail && new Step(trail, action);
  try {
    const result = await work(step);
    step?.end("ok");
    return result;
  } catch (error) {
    step?.end(outcomeOfError(error), codeOf(error));
    throw error;
  }
}
