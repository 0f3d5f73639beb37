/** The encrypted `requestState` that links the rounds of one call. */
import { canonicalJson } from "../../platform/json.ts";
import { sha256 } from "../../platform/secrets/tokens.ts";
import type { Vault } from "../../platform/secrets/vault.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import type { McpRequestContext } from "../request-context.ts";

const STATE_LIFETIME_MS = 60 * 60 * 1000;

/** Where a suspended call waits. `id` is valid for one retry. */
export interface Suspension {
  address: string;
  id: string;
}

interface RequestState {
  /** The `requestState` that the tool returned. Its next round is a new call. */
  toolState?: string;
  /** Set instead if the call is still running. */
  suspension?: Suspension;
}

/** A `requestState` decrypts only for the same caller, method, name or URI, and arguments. */
function computeStateBinding(
  { server: { repo, branch, slug }, principal, message }: McpRequestContext,
): string {
  const { method, params: { name, uri, arguments: args = {} } } = message;
  const request = [method, name ?? null, uri ?? null, args];
  return `round ${sha256(canonicalJson([repo, branch, slug, principal.id, request]))}`;
}

export function encodeRequestState(
  vault: Vault,
  context: McpRequestContext,
  state: RequestState,
): string {
  const text = JSON.stringify([Date.now() + STATE_LIFETIME_MS, state]);
  return vault.seal(text, computeStateBinding(context));
}

/** The state of the previous round, which is empty in the first. Undefined if it is invalid. */
export function decodeRequestState(
  vault: Vault,
  context: McpRequestContext,
): RequestState | undefined {
  const encrypted = context.message.params.requestState;
  if (encrypted === undefined) return {};
  const decrypted = typeof encrypted === "string" &&
    vault.open(encrypted, computeStateBinding(context));
  const [expiresAt, state] = decrypted ? JSON.parse(decrypted) : [];
  return expiresAt > Date.now() ? state : undefined;
}

export function createInvalidStateError(): RpcError {
  return new RpcError(
    RPC.invalidParams,
    "The requestState has expired, was altered, or belongs to another call. Restart the call.",
  );
}
