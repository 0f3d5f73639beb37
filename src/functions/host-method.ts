import type { z } from "zod";
import type { Content } from "../content/content.ts";
import type { Egress } from "../platform/egress/egress.ts";
import { parse } from "../platform/validation/schema.ts";
import type { Invocation } from "./invocation.ts";
import type { LoadedFunction } from "./function-cache.ts";
import type { Operations } from "./operations.ts";
import type { RunLog } from "./run-log.ts";
import type { Job } from "./sandbox/job.ts";

/** What the `raisin` API is built on. */
export interface HostServices {
  content: Content;
  egress: Egress;
}

/** The call on whose behalf a sandbox asks. It comes from the server, never from the sandbox. */
export interface Run {
  services: HostServices;
  loaded: LoadedFunction;
  invocation: Invocation;
  log: RunLog;
  job: Job;
  /** Set for an asynchronous operation, which can be aborted before `job.signal` is. */
  signal?: AbortSignal;
  /** Created when the function first waits for a timer or starts an asynchronous operation. */
  operations?: Operations;
}

export type HostMethod = (run: Run, args: unknown[], name: string) => unknown;

/** A method whose positional arguments are `parameters`, in order, checked before it runs. */
export function method<Parameters extends z.ZodObject>(
  parameters: Parameters,
  work: (run: Run, args: z.output<Parameters>) => unknown,
): HostMethod {
  const names = Object.keys(parameters.shape);
  return (run, args, name) => {
    // JSON turns an argument that was left undefined into null.
    const named = Object.fromEntries(names.map((key, index) => [key, args[index] ?? undefined]));
    return work(run, parse(parameters, named, `raisin.${name}`) as z.output<Parameters>);
  };
}
