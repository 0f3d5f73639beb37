/** Runs the rounds of a tool that returns input-required results, for a client that has none. */
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../../platform/json.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import {
  type InputRequest,
  isFailure,
  type McpRequest,
  type ToolResult,
} from "../../protocol/tool-result.ts";
import { getInputRequiredResult, isUrlElicitation } from "./input-requests.ts";
import type { InputClient } from "./server-requests.ts";

const MAX_ROUNDS = 10;
/** Before the retry of a round that requests nothing, with which a tool polls. */
const RETRY_DELAY_MS = 250;

export type RoundInput = Pick<McpRequest, "inputResponses" | "requestState">;

/** Sends `requests` concurrently. The first failure withdraws the others. */
async function collectResponses(
  client: InputClient,
  requests: [key: string, request: InputRequest][],
): Promise<Record<string, JsonObject>> {
  const controller = new AbortController();
  const responses = requests.map(async ([key, request]) => [
    key,
    await client.requestInput(request, controller.signal),
  ]);
  try {
    return Object.fromEntries(await Promise.all(responses));
  } finally {
    controller.abort();
    await Promise.allSettled(responses);
  }
}

/** Answers `firstResult` and each further input-required result, and returns the final result. */
export async function runLocalRounds(
  client: InputClient,
  firstResult: ToolResult,
  runRound: (input: RoundInput) => Promise<ToolResult>,
): Promise<ToolResult> {
  const elicitationIds: string[] = [];
  const assignElicitationId = (request: InputRequest): InputRequest => {
    if (!isUrlElicitation(request)) return request;
    const elicitationId = crypto.randomUUID();
    elicitationIds.push(elicitationId);
    return { ...request, params: { ...request.params, elicitationId } };
  };
  let result = firstResult;
  for (let roundCount = 0, round; (round = getInputRequiredResult(result)); roundCount++) {
    if (roundCount === MAX_ROUNDS) {
      return { kind: "error", error: `The tool still needs input after ${MAX_ROUNDS} rounds.` };
    }
    const requests = Object.entries(round.inputRequests ?? {})
      .map(([key, request]): [string, InputRequest] => [key, assignElicitationId(request)]);
    let inputResponses: JsonObject | undefined;
    try {
      if (requests.length === 0) await sleep(RETRY_DELAY_MS);
      else inputResponses = await collectResponses(client, requests);
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      return { kind: "error", error: `The tool's request for input failed: ${error.message}` };
    }
    result = await runRound({ inputResponses, requestState: round.requestState });
  }
  // A tool with rounds reports the end of an out-of-band interaction only by completing.
  if (!isFailure(result)) elicitationIds.forEach((id) => client.onElicitationComplete(id));
  return result;
}
