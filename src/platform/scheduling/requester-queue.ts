import { CurrantError } from "../errors.ts";
import { FairQueue, type FairQueueOptions, type Release } from "./fair-queue.ts";
import { getCancellationSignal, getRequester } from "./requester.ts";

/** A `FairQueue` whose caller is the current requester, and whose waits end with a disconnect. */
export class RequesterQueue {
  readonly #queue: FairQueue;

  constructor(options: FairQueueOptions) {
    this.#queue = new FairQueue(options);
  }

  /** Ignores a disconnect, because creating a request's signal costs more than brief work does. */
  tryAcquire(units?: number): Release | undefined {
    return this.#queue.tryAcquire(getRequester().key, units);
  }

  /** Rejects with `RATE_LIMITED`, or with `REQUEST_CANCELLED` if the client has disconnected. */
  acquire(units?: number): Promise<Release> {
    const signal = getCancellationSignal();
    return this.#queue.acquire(getRequester().key, { units, signal }).catch((error) => {
      throw signal?.aborted ? createCancelledError() : error;
    });
  }

  /** Holds one unit while `work` runs. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const release = await this.acquire();
    try {
      return await work();
    } finally {
      release();
    }
  }
}

function createCancelledError(): CurrantError {
  return new CurrantError("REQUEST_CANCELLED", "The client disconnected while the request waited.");
}
