import type { z } from "zod";
import type { Egress } from "../../platform/egress/egress.ts";
import { quote } from "../../platform/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { checkSchema, describeIssues } from "../../platform/validation/schema.ts";
import { parseRetryAfterMs } from "../../platform/retry-after.ts";
import { type FailureCode, RemoteError } from "../../upstreams/errors.ts";
import { type EgressOptions, getHeader } from "../../platform/egress/messages.ts";

/** A run of this many characters from a secret marks a remote's text as an echo of it. */
const ECHO_LENGTH = 8;

export interface Reply {
  status: number;
  host: string;
  retryAfterMs?: number;
  text: string;
  /** Undefined unless the body is a JSON object. */
  json?: JsonObject;
}

export async function ask(
  egress: Egress,
  target: string | URL,
  options: EgressOptions = {},
): Promise<Reply> {
  const reply = await egress.request(target, {
    ...options,
    headers: { accept: "application/json", ...options.headers },
  });
  const text = await reply.body.text();
  return {
    status: reply.status,
    host: reply.url.host,
    retryAfterMs: parseRetryAfterMs(getHeader(reply, "retry-after")),
    text,
    json: objectIn(text),
  };
}

function objectIn(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function misconfigured(message: string): RemoteError {
  return new RemoteError(message, { code: "config_error" });
}

/** `fields` as `schema` reads them. A fault is named without its value, which may be a secret. */
export function readFields<T>(schema: z.ZodType<T>, fields: unknown, subject: string): T {
  const { value, faults } = checkSchema(schema, fields);
  if (!faults) return value;
  throw new RemoteError(`${subject} is malformed: ${describeIssues(faults)}`, {
    code: "protocol_error",
  });
}

/** Quotes an OAuth error and its description, leaving out whichever repeats one of `secrets`. */
export function describeError(fields: JsonObject = {}, secrets: string[] = []): string {
  const forms = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
  return [fields.error, fields.error_description]
    .filter((text) => typeof text === "string")
    .map(quote)
    .filter((text) => !forms.some((secret) => echoes(text, secret)))
    .join(": ");
}

function echoes(text: string, secret: string): boolean {
  for (let at = 0; at + ECHO_LENGTH <= text.length; at++) {
    if (secret.includes(text.slice(at, at + ECHO_LENGTH))) return true;
  }
  return text.includes(secret);
}

/** The sentence to append to the message of the OAuth error `error`, if an admin can fix it. */
export function getErrorAdvice(error: unknown): string {
  if (error !== "invalid_target") return "";
  return " Set the client's resource to null or another value, with PUT oauth/client.";
}

/** `what` failed. Without a `code`, the status gives one. */
export function refusal(
  { status, host, retryAfterMs, json }: Reply,
  what: string,
  { code, secrets }: { code?: FailureCode; secrets?: string[] } = {},
): RemoteError {
  const cause = describeError(json, secrets);
  const message = `${host} answered ${what} with ${status}${cause && ` (${cause})`}.`;
  return new RemoteError(message + getErrorAdvice(json?.error), { status, retryAfterMs, code });
}
