import { Buffer } from "node:buffer";
import { SMALL_BODY_BYTES } from "./memory/budget.ts";
import {
  type BodyPart,
  createSlowReaderError,
  getPartsLength,
  OutgoingBody,
} from "./memory/outgoing-body.ts";

/** What may wait for a reader before it counts as behind. */
const BACKLOG_BYTES = 16 * 1024;

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};

export interface ReaderEvents {
  /** The backlog is full. Sending still works, but a writer should hold back. */
  onStall?(): void;
  onDrain?(): void;
  onDisconnect?(): void;
}

/** The writing end of a response of server-sent events. */
export class EventStream {
  readonly response: Response;
  events: ReaderEvents = {};
  /** Called once, whichever side ends the stream. */
  onClose: (() => void) | undefined;
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #behind = false;
  #isClosed = false;
  /** Large events, and whatever was sent after them, that the reader has not asked for yet. */
  #pending: OutgoingBody[] | undefined;

  constructor() {
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => void (this.#controller = controller),
      pull: () => {
        this.#flushPending();
        if (!this.#behind || this.#pending) return;
        this.#behind = false;
        this.events.onDrain?.();
      },
      cancel: () => {
        this.#discardPending();
        this.events.onDisconnect?.();
      },
    }, { highWaterMark: BACKLOG_BYTES, size: (chunk) => chunk.length });
    this.response = new Response(body, { headers: HEADERS });
  }

  get behind(): boolean {
    return this.#behind;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Sends one event for each text, which must be a single line, as JSON is. */
  send(...texts: string[]): void {
    this.#write(texts.map((text) => `data: ${text}\n\n`).join(""));
  }

  /** Sends one event whose data is the concatenation of `parts`. */
  sendParts(parts: BodyPart[]): void {
    this.sendEncoded(["data: ", ...parts, "\n\n"]);
  }

  sendNamedEvent(name: string, text: string): void {
    this.#write(`event: ${name}\ndata: ${text}\n\n`);
  }

  keepAlive(): void {
    this.#write(":\n\n");
  }

  /** Ends the response, after what is waiting has been read. */
  close(): void {
    if (this.#isClosed) return;
    if (!this.#pending) this.#controller!.close();
    this.#markClosed();
  }

  /** Drops the connection with whatever is waiting. */
  abort(): void {
    if (this.#pending || !this.#isClosed) this.#controller!.error(createSlowReaderError());
    this.#discardPending();
  }

  /** `parts` must add up to whole events. */
  sendEncoded(parts: BodyPart[]): void {
    if (this.#isClosed) return;
    const byteCount = getPartsLength(parts);
    if (this.#pending || byteCount > SMALL_BODY_BYTES) {
      (this.#pending ??= []).push(new OutgoingBody(parts, byteCount, () => this.#handleTimeout()));
      this.#flushPending();
    } else {
      const chunks = parts.map((part) => typeof part === "string" ? Buffer.from(part) : part);
      this.#controller!.enqueue(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
    }
    if (this.#behind || this.#controller!.desiredSize! > 0) return;
    this.#behind = true;
    this.events.onStall?.();
  }

  #write(text: string): void {
    this.sendEncoded([text]);
  }

  #flushPending(): void {
    const controller = this.#controller!;
    while (this.#pending && controller.desiredSize! > 0) {
      const [first, ...queued] = this.#pending;
      const chunk = first.readChunk();
      if (chunk) {
        for (const body of queued) body.recordProgress(chunk.length);
        controller.enqueue(chunk);
        continue;
      }
      this.#pending = queued.length > 0 ? queued : undefined;
      if (!this.#pending && this.#isClosed) controller.close();
    }
  }

  #handleTimeout(): void {
    if (!this.#pending) return;
    this.abort();
    this.events.onDisconnect?.();
  }

  #discardPending(): void {
    for (const body of this.#pending ?? []) body.discard();
    this.#pending = undefined;
    this.#markClosed();
  }

  #markClosed(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.onClose?.();
  }
}
