import { Buffer } from "node:buffer";
import { stripVTControlCharacters } from "node:util";
import { appendChunk } from "../../platform/chunks.ts";
import { redactErrorText } from "../redaction/redact-credential.ts";
import type { Credential } from "../upstream.ts";

const MAX_TAIL_BYTES = 16 * 1024;

/** The last lines of a process's output. Part of a line could hold part of a secret, so none is. */
export class OutputTail {
  readonly #chunks: Uint8Array[] = [];
  #byteCount = 0;

  constructor(private readonly credential: Credential | undefined) {}

  append(chunk: Uint8Array): void {
    // A copy, because a view would retain the whole buffer of the read.
    appendChunk(this.#chunks, chunk.slice(-MAX_TAIL_BYTES - 1));
    this.#byteCount += Math.min(chunk.length, MAX_TAIL_BYTES + 1);
    while (this.#byteCount - this.#chunks[0].length > MAX_TAIL_BYTES) {
      this.#byteCount -= this.#chunks.shift()!.length;
    }
  }

  endLine(): void {
    this.append(Uint8Array.of(10));
  }

  /** Redacts on reading, so that a verbose server costs no more than a copy. */
  getText(): string {
    const text = Buffer.concat(this.#chunks).subarray(-MAX_TAIL_BYTES).toString();
    const start = this.#byteCount > MAX_TAIL_BYTES ? text.indexOf("\n") + 1 : 0;
    const lines = text.slice(start, text.lastIndexOf("\n") + 1);
    return redactErrorText(this.credential, stripVTControlCharacters(lines)).trim();
  }
}
