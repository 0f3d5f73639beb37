import type { Dispatcher } from "undici";

/** Reading from the socket pauses when more than this is buffered. */
const MAX_BUFFERED_BYTES = 256 * 1024;

export interface ResponseHead {
  status: number;
  /** Names are in lower case, and a repeated header is an array. */
  headers: Record<string, string | string[] | undefined>;
}

/**
 * Receives one response from the socket. undici's `request` wraps the same events in a Node stream
 * and an abort signal, which doubles the cost of a small call.
 */
export class ResponseHandler implements Dispatcher.DispatchHandler, AsyncIterable<Uint8Array> {
  readonly #head = Promise.withResolvers<ResponseHead>();
  /** Present from when the request has a socket until the response ends. */
  #controller: Dispatcher.DispatchController | undefined;
  #buffer: Uint8Array[] = [];
  #bufferedBytes = 0;
  /** Whether the whole response has arrived. */
  complete = false;
  #error: Error | undefined;
  #notifyReader: (() => void) | undefined;

  send(agent: Dispatcher, request: Dispatcher.DispatchOptions): Promise<ResponseHead> {
    agent.dispatch(request, this);
    return this.#head.promise;
  }

  /** Discards unread data, and closes the connection unless the whole response has arrived. */
  destroy(error: Error): void {
    const controller = this.#controller;
    this.#buffer = [];
    this.onResponseError(controller, error);
    controller?.abort(error);
  }

  /** The whole body, if it has arrived and has at most `maxBytes`. It is then consumed. */
  takeBody(maxBytes: number): Uint8Array[] | undefined {
    if (this.complete && !this.#error && this.#bufferedBytes <= maxBytes) {
      return this.#buffer.splice(0);
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array, void> {
    while (true) {
      const chunk = this.#buffer.shift();
      if (chunk) {
        this.#bufferedBytes -= chunk.length;
        yield chunk;
      } else if (this.#error) throw this.#error;
      else if (this.complete) return;
      else if (this.#controller?.paused) this.#controller.resume();
      else await new Promise<void>((resolve) => this.#notifyReader = resolve);
    }
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.#error) controller.abort(this.#error);
    else this.#controller = controller;
  }

  onResponseStart(_controller: unknown, status: number, headers: ResponseHead["headers"]): void {
    if (status >= 200) this.#head.resolve({ status, headers });
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Uint8Array): void {
    this.#buffer.push(chunk);
    if ((this.#bufferedBytes += chunk.length) > MAX_BUFFERED_BYTES) controller.pause();
    this.#notifyReader?.();
  }

  onResponseEnd(): void {
    this.complete = true;
    this.#controller = undefined;
    this.#notifyReader?.();
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.#error ??= error;
    this.#controller = undefined;
    this.#head.reject(error);
    this.#notifyReader?.();
  }
}
