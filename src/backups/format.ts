// A backup is gzipped lines of JSON: a header, then each table's name followed by its rows, then
// the SHA-256 of all the lines before. docs/backups.md describes it.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { createGunzip, gzip } from "node:zlib";
import { z } from "zod";
import { CurrantError, invalid, messageOf } from "../platform/errors.ts";
import { pacer } from "../platform/pace.ts";

const FORMAT = "currant-backup";
const VERSION = 1;
const OPENING = Buffer.from(`{"format":"${FORMAT}",`);
const NEWLINE = 10;

const MIB = 1024 * 1024;
/** Lines are compressed in runs of this size, each a gzip member of its own. */
const RUN_BYTES = MIB / 4;
/** A node's 4 MiB of properties fit, however they are escaped. Bytes are split into parts. */
const MAX_LINE_BYTES = 64 * MIB;
/** Neither database holds a larger value. */
export const MAX_VALUE_BYTES = 1e9;

export const KEY_NOTICE = "The master key is not in this backup. Keep it too, and apart from the " +
  "backup: without it, stored credentials and OAuth signing keys cannot be opened.";

const headerSchema = z.object({
  store_format: z.int().positive(),
  currant: z.string().regex(/^[\w.+-]+$/),
  created_at: z.iso.datetime(),
  master_key_id: z.hex().nullable(),
});

export type Header = z.output<typeof headerSchema>;

/** Bytes are in base64. `parts` stands for the `part` lines that came since the last such cell. */
const cellSchema = z.union([z.string(), z.number(), z.null(), z.object({ parts: z.int() })]);

export type Cell = z.output<typeof cellSchema>;

const entrySchema = z.union([
  z.array(cellSchema),
  z.object({ table: z.string(), columns: z.array(z.string()) }),
  z.object({ part: z.string() }),
]);

export type Entry = z.output<typeof entrySchema>;

export function damaged(cause: string): CurrantError {
  return invalid(`The backup is damaged: ${cause}`);
}

export function fromNewer(what: string, found: number, known: number): CurrantError {
  return invalid(
    `A newer Currant wrote this ${what} (format ${found}; this one reads up to ${known}). ` +
      "Upgrade Currant.",
  );
}

export async function* encodeBackup(
  header: Header,
  entries: AsyncIterable<Entry>,
): AsyncGenerator<Uint8Array> {
  const [hash, pace] = [createHash("sha256"), pacer()];
  const compress = (text: string): Promise<Uint8Array> => promisify(gzip)(text, { level: 3 });
  const line = (value: unknown): string => `${JSON.stringify(value)}\n`;
  let run = line({ format: FORMAT, version: VERSION, ...header, notice: KEY_NOTICE });
  for await (const entry of entries) {
    run += line(entry);
    await pace();
    if (run.length < RUN_BYTES) continue;
    hash.update(run);
    yield await compress(run);
    run = "";
  }
  yield await compress(run + line({ sha256: hash.update(run).digest("hex") }));
}

async function* unpacked(file: string): AsyncGenerator<Buffer> {
  let started = false;
  try {
    for await (const chunk of pipeline(createReadStream(file), createGunzip(), () => {})) {
      if (!started && !OPENING.equals(chunk.subarray(0, OPENING.length))) break;
      started = true;
      yield chunk;
    }
  } catch (error) {
    const { code = "" } = error as { code?: string };
    if (!code.startsWith("Z_")) throw invalid(`Cannot read ${file}: ${messageOf(error)}`);
    if (code === "Z_BUF_ERROR") throw damaged("it is cut short.");
    if (started) throw damaged(`it does not unpack (${messageOf(error)}).`);
  }
  if (!started) throw invalid(`${file} is not a backup of Currant, or is damaged at its start.`);
}

function requireLineFits(size: number): void {
  if (size > MAX_LINE_BYTES) throw damaged(`a line unpacks to over ${MAX_LINE_BYTES / MIB} MiB.`);
}

/** Each line has its newline. */
async function* linesOf(file: string): AsyncGenerator<Buffer> {
  let [pieces, size] = [[] as Buffer[], 0];
  for await (const chunk of unpacked(file)) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start) + 1) > 0; start = end) {
      requireLineFits(size + end - start - 1);
      yield Buffer.concat([...pieces, chunk.subarray(start, end)]);
      [pieces, size] = [[], 0];
    }
    pieces.push(chunk.subarray(start));
    requireLineFits(size += chunk.length - start);
  }
  if (size > 0) throw damaged("it is cut short.");
}

function parseLine<T>(schema: z.ZodType<T>, line: Buffer): T {
  try {
    return schema.parse(JSON.parse(line.toString()));
  } catch {
    throw damaged("it has a line that Currant did not write.");
  }
}

export async function readHeader(file: string): Promise<Header> {
  for await (const line of linesOf(file)) {
    const { version } = parseLine(z.object({ version: z.int() }), line);
    if (version > VERSION) throw fromNewer("backup", version, VERSION);
    return parseLine(headerSchema, line);
  }
  throw damaged("it is cut short.");
}

/** What follows the header. Only once it has ended without an error is any of it to be trusted. */
export async function* readEntries(file: string): AsyncGenerator<Entry> {
  const hash = createHash("sha256");
  let [count, ended, valueBytes] = [0, false, 0];
  for await (const line of linesOf(file)) {
    if (ended) throw damaged("something follows its end.");
    if (line.toString("latin1", 0, 9) === '{"sha256"') {
      const { sha256 } = parseLine(z.object({ sha256: z.string() }), line);
      if (sha256 !== hash.digest("hex")) throw damaged("it does not match its checksum.");
      ended = true;
    } else {
      hash.update(line);
      if (count++ === 0) continue;
      const entry = parseLine(entrySchema, line);
      valueBytes = "part" in entry ? valueBytes + Buffer.byteLength(entry.part, "base64") : 0;
      if (valueBytes > MAX_VALUE_BYTES) throw damaged("it holds a value of over 1 GB.");
      yield entry;
    }
  }
  if (!ended) throw damaged("it is cut short.");
}

/** Reads a whole backup, and throws unless it is intact. Also counts the rows of each table. */
export async function verifyBackup(file: string): Promise<[Header, rows: Map<string, number>]> {
  const [header, rows] = [await readHeader(file), new Map<string, number>()];
  let table = "";
  for await (const entry of readEntries(file)) {
    if (Array.isArray(entry)) rows.set(table, (rows.get(table) ?? 0) + 1);
    else if ("table" in entry) table = entry.table;
  }
  return [header, rows];
}
