/** Audit entries for input requests and their responses. Neither includes any content. */
import { Step } from "../../audit/trail.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { Outcome } from "../../telemetry/calls.ts";
import { createMcpAuditContext } from "../request-context.ts";
import { type CallScope, ELICITATION, ROOTS, SAMPLING } from "./input-requests.ts";

function addEntry({ context, tool }: CallScope, name: string, outcome: Outcome): void {
  const { server: { repo, branch }, principal } = context;
  const target = (): string => tool.definition.name;
  const action = { kind: "input", repo, branch, principal, name, known: true, target } as const;
  new Step(createMcpAuditContext(context), action).end(outcome);
}

/** Records that a request was sent to the client. */
export function auditInputRequest(scope: CallScope, method: string): void {
  addEntry(scope, method, "ok");
}

/** Records how a request ended. */
export function auditInputOutcome(scope: CallScope, method: string, outcome: Outcome): void {
  addEntry(scope, `${method} response`, outcome);
}

export function getResponseOutcome({ action }: JsonObject): Outcome {
  return action === "decline" ? "denied" : action === "cancel" ? "cancelled" : "ok";
}

/** Records the responses of a retry. No request is stored, so their shape gives the method. */
export function auditInputResponses(scope: CallScope, responses: JsonObject[]): void {
  for (const response of responses) {
    const method = "action" in response ? ELICITATION : "roots" in response ? ROOTS : SAMPLING;
    auditInputOutcome(scope, method, getResponseOutcome(response));
  }
}
