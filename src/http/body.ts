import { Buffer } from "node:buffer";
import type { z } from "zod";
import { appendChunk } from "../platform/chunks.ts";
import { CurrantError, invalid } from "../platform/errors.ts";
import { parseJson } from "../platform/json.ts";
import {
  getRequestBudget,
  SMALL_BODY_BYTES,
  type Transfer,
  waitForTurn,
} from "../platform/memory/budget.ts";
import type { Release } from "../platform/scheduling/fair-queue.ts";
import { getRequester } from "../platform/scheduling/requester.ts";
import { parse } from "../platform/validation/schema.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });
const reservations = new WeakMap<Request, Release>();

function tooLarge(limit: number): CurrantError {
  return new CurrantError(
    "PAYLOAD_TOO_LARGE",
    `The request body is over the limit of ${limit} bytes.`,
  );
}

/** A large body is read only once the budget has room. See `takeBodyReservation`. */
export async function readBytes(request: Request, limit: number): Promise<Uint8Array<ArrayBuffer>> {
  const header = request.headers.get("content-length");
  const declaredBytes = header === null ? undefined : Number(header);
  if (declaredBytes && declaredBytes > limit) throw tooLarge(limit);
  try {
    const isSmall = declaredBytes !== undefined && declaredBytes <= SMALL_BODY_BYTES;
    return await (isSmall ? request.bytes() : readWithinBudget(request, limit, declaredBytes));
  } catch (error) {
    throw error instanceof CurrantError ? error : invalid("The request body was cut short.");
  }
}

async function readWithinBudget(
  request: Request,
  limit: number,
  declaredBytes: number | undefined,
): Promise<Uint8Array<ArrayBuffer>> {
  const reader = request.body?.getReader();
  if (!reader) return new Uint8Array();
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  /** Returns true if the body ends within `maxBytes`. */
  const readChunks = async (maxBytes: number, transfer?: Transfer): Promise<boolean> => {
    while (byteCount <= maxBytes) {
      const { value } = await reader.read();
      if (!value) return true;
      appendChunk(chunks, value);
      byteCount += value.length;
      transfer?.recordProgress(value.length);
    }
    return false;
  };
  const cancel = (): void => void reader.cancel().catch(() => {});
  if (declaredBytes === undefined && await readChunks(Math.min(SMALL_BODY_BYTES, limit))) {
    return Buffer.concat(chunks);
  }

  const { key, hopCount } = getRequester();
  const budget = getRequestBudget(hopCount);
  const release = await budget.reserve(key, declaredBytes ?? limit, request.signal);
  let hasTimedOut = false;
  const transfer = budget.startTransfer(() => {
    hasTimedOut = true;
    cancel();
  });
  try {
    if (!await readChunks(limit, transfer)) {
      cancel();
      throw tooLarge(limit);
    }
    if (hasTimedOut) throw new CurrantError("REQUEST_TIMEOUT", "The request body came too slowly.");
    transfer.end();
    await waitForTurn(byteCount);
    reservations.set(request, budget.hold(key, Math.min(byteCount, budget.share)));
    return Buffer.concat(chunks.splice(0));
  } finally {
    transfer.end();
    release();
  }
}

/** The budget that the request's body holds, if any. Release it once the request is handled. */
export function takeBodyReservation(request: Request): Release | undefined {
  const release = reservations.get(request);
  if (release) reservations.delete(request);
  return release;
}

export function decodeJson(
  bytes: Uint8Array,
  tooManyDigits?: (digits: string) => unknown,
): unknown {
  let text: string;
  try {
    text = utf8.decode(bytes);
  } catch {
    throw invalid("The request body is not UTF-8.");
  }
  return parseJson(text, tooManyDigits);
}

/** The JSON body as `schema` reads it. No body counts as `{}`. */
export async function readBody<T>(
  request: Request,
  limit: number,
  schema: z.ZodType<T>,
  tooManyDigits?: (digits: string) => unknown,
): Promise<T> {
  const bytes = await readBytes(request, limit);
  const body = bytes.length === 0 ? {} : decodeJson(bytes, tooManyDigits);
  return parse(schema, body, "Invalid request body");
}
