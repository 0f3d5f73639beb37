import { FairQueue } from "../../platform/scheduling/fair-queue.ts";
import type { WriteConnection, WriterPool } from "./database.ts";
import { WRITE_WAIT_LIMITS } from "./write-queue.ts";

/** The number of partitions in which one instance can write at the same time. */
export const MAX_WRITERS = 16;

/** Reuses the writer that was released last, so connections are opened only for concurrent use. */
export function createWriterPool(writers: WriteConnection[]): WriterPool {
  const idle = writers.toReversed();
  const name = "a database connection";
  const slots = new FairQueue({ name, capacity: writers.length, ...WRITE_WAIT_LIMITS });
  return {
    use: (partition, work) =>
      slots.run(partition, () => {
        const writer = idle.pop()!;
        return work(writer).finally(() => idle.push(writer));
      }),
  };
}
