import { Buffer, isUtf8 } from "node:buffer";
import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { requireWritable } from "../access/principal.ts";
import { EgressError } from "../platform/egress/errors.ts";
import { type EgressOptions, type EgressResponse, getHeader } from "../platform/egress/messages.ts";
import { forbidden, invalid } from "../platform/errors.ts";
import type { Run } from "./host-method.ts";
import { parseIfJson } from "../platform/json.ts";
import { compileUrlGlobs } from "./url-globs.ts";

export const fetchOptionsSchema = z.strictObject({
  method: z.string().optional(),
  headers: z.record(z.string(), z.coerce.string()).default({}),
  body: z.unknown().optional(),
  /** Set by the sandbox for a `URLSearchParams`, and for bytes, which it sends as base64. */
  bodyType: z.enum(["form", "bytes"]).optional(),
  responseType: z.literal("bytes").optional(),
});
type FetchOptions = z.output<typeof fetchOptionsSchema>;

export interface FetchResponse {
  status: number;
  headers: Record<string, string>;
  /** Parsed JSON, or text. */
  body?: unknown;
  /** Replaces `body` where the function receives a `Uint8Array`. */
  base64Body?: string;
}

export const webFetchOptionsSchema = z.strictObject({
  method: z.string(),
  headers: z.record(z.string(), z.string()),
  redirect: z.enum(["follow", "manual", "error"]),
  text: z.string().optional(),
  base64: z.string().optional(),
});

export interface WebFetchResponse {
  status: number;
  statusText: string;
  url: string;
  headers: [name: string, value: string][];
  /** The body if it is valid UTF-8, which saves the sandbox decoding it. */
  text?: string;
  base64?: string;
}

const utf8Decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A byte order mark overrides the declared charset (WHATWG Encoding, "decode"). */
const BOM_ENCODINGS = Object.entries({ efbbbf: "utf-8", feff: "utf-16be", fffe: "utf-16le" });

function encodeBody(
  { body, bodyType }: FetchOptions,
): [body?: string | Uint8Array, contentType?: string] {
  if (body === undefined || body === null) return [];
  if (typeof body !== "string") return [JSON.stringify(body), "application/json"];
  if (bodyType === "bytes") return [Buffer.from(body, "base64"), "application/octet-stream"];
  return bodyType === "form" ? [body, "application/x-www-form-urlencoded"] : [body];
}

/** Returns undefined if `bytes` are not valid in their charset, or the charset is unknown. */
function decodeText(bytes: Uint8Array, contentType: string): string | undefined {
  const prefix = bytes.subarray(0, 3).toHex();
  const charset = BOM_ENCODINGS.find(([bom]) => prefix.startsWith(bom))?.[1] ??
    /;\s*charset="?([^\s";,]+)/i.exec(contentType)?.[1];
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function decodeBody(
  bytes: Uint8Array,
  contentType = "",
  responseType?: "bytes",
): Pick<FetchResponse, "body" | "base64Body"> {
  const text = responseType === "bytes" ? undefined : decodeText(bytes, contentType);
  if (text === undefined) return { base64Body: bytes.toBase64() };
  return { body: /^[^;]*[/+]json\s*(?:;|$)/i.test(contentType) ? parseIfJson(text) : text };
}

/** The function's policy holds for the URL and for every redirect. */
async function sendRequest(
  { services, loaded, invocation, job, operations, signal = job.signal }: Run,
  url: string,
  options: EgressOptions,
): Promise<{ response: EgressResponse; bytes: Uint8Array }> {
  if (!/^(GET|HEAD)$/i.test(options.method ?? "GET")) requireWritable(invocation.principal);
  const { http_enabled, allowed_urls } = loaded.definition.network_policy;
  if (!http_enabled || allowed_urls.length === 0) {
    throw forbidden(
      "This function may not use the network. Its network_policy needs http_enabled and " +
        "allowed_urls.",
    );
  }
  try {
    const allowUrl = compileUrlGlobs(allowed_urls);
    const response = await services.egress.request(url, { ...options, allowUrl, signal });
    // A body that is left unread takes no memory. Each concurrent operation may be as large.
    const declaredBytes = Number(getHeader(response, "content-length")) || 0;
    if (!/^HEAD$/i.test(options.method ?? "")) {
      await job.reserveMemory(declaredBytes * (operations?.count || 1));
    }
    return { response, bytes: await response.body.bytes() };
  } catch (error) {
    if (!(error instanceof EgressError)) throw error;
    throw (error.reason === "refused" ? forbidden : invalid)(error.message);
  }
}

/** `raisin.http.fetch`, which decodes the body by its content type. */
export async function fetchDecoded(
  run: Run,
  url: string,
  options: FetchOptions,
): Promise<FetchResponse> {
  const [body, contentType] = encodeBody(options);
  const { response, bytes } = await sendRequest(run, url, {
    method: options.method,
    headers: { ...(contentType && { "content-type": contentType }), ...options.headers },
    body,
  });
  const headers = Object.fromEntries(
    Object.keys(response.headers).map((name) => [name, getHeader(response, name)!]),
  );
  return {
    status: response.status,
    headers,
    ...decodeBody(bytes, headers["content-type"], options.responseType),
  };
}

/** The global `fetch`. */
export async function fetchVerbatim(
  run: Run,
  url: string,
  { text, base64, ...options }: z.output<typeof webFetchOptionsSchema>,
): Promise<WebFetchResponse> {
  const body = base64 === undefined ? text : Buffer.from(base64, "base64");
  const { response, bytes } = await sendRequest(run, url, { ...options, body });
  const { status, headers } = response;
  return {
    status,
    statusText: STATUS_CODES[status] ?? "",
    url: response.url.href,
    headers: Object.entries(headers).flatMap(([name, values = []]) =>
      [values].flat().map((value): [string, string] => [name, value])
    ),
    ...isUtf8(bytes) ? { text: utf8Decoder.decode(bytes) } : { base64: bytes.toBase64() },
  };
}
