import { Buffer } from "node:buffer";
import { z } from "zod";
import { isObject, type JsonObject } from "../platform/json.ts";
import { jsonObject } from "../platform/validation/schema.ts";
import type { Codec } from "./codec.ts";
import { RPC } from "./constants.ts";
import { RpcError } from "./json-rpc.ts";
import { findCodec } from "./versions.ts";

/**
 * What `initialize` negotiated. It is encoded in the session id, so it needs no storage, works on
 * every instance and outlives a restart. It needs no signature: it gives access only to an
 * anonymous client's upstream session, and that requires its random `id`.
 */
export interface Session {
  id: string;
  codec: Codec;
  capabilities: JsonObject;
  client?: string;
}

const sessionSchema = z.tuple([
  z.uuid(),
  z.string().transform(findCodec).refine((codec) => codec?.handshake === "initialize"),
  jsonObject,
  z.string().nullable(),
]);
const MAX_CAPABILITIES_LENGTH = 1000;

/** All of `capabilities` if they fit in a header, and otherwise those for input requests. */
function limitCapabilities(capabilities: unknown): JsonObject {
  if (!isObject(capabilities)) return {};
  const { elicitation, sampling, roots } = capabilities;
  return [capabilities, { elicitation, sampling, roots }]
    .find((candidate) => JSON.stringify(candidate).length <= MAX_CAPABILITIES_LENGTH) ?? {};
}

export function createSessionId(version: string, capabilities: unknown, client?: string): string {
  const text = JSON.stringify([
    crypto.randomUUID(),
    version,
    limitCapabilities(capabilities),
    client,
  ]);
  return Buffer.from(text).toString("base64url");
}

export function parseSessionId(header: string): Session {
  try {
    const text = Buffer.from(header, "base64url").toString();
    const [id, codec, capabilities, client] = sessionSchema.parse(JSON.parse(text));
    return { id, codec: codec!, capabilities, client: client ?? undefined };
  } catch {
    throw new RpcError(RPC.invalidRequest, "Unknown session. Send initialize again.", 404);
  }
}

/** The session id `header`, with `uuid` as its `id`. */
export function replaceSessionUuid(header: string, uuid: string): string {
  const text = Buffer.from(header, "base64url").toString();
  return Buffer.from(text.replace(parseSessionId(header).id, uuid)).toString("base64url");
}
