/** Cuts a stream of UTF-8 chunks into lines. */
export class Lines {
  readonly #decoder = new TextDecoder();
  #rest = "";

  /** The length of the line that has begun but not ended. */
  get unfinished(): number {
    return this.#rest.length;
  }

  push(chunk: Uint8Array): string[] {
    const lines = this.#decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = this.#rest + lines[0];
    this.#rest = lines.pop()!;
    return lines;
  }
}
