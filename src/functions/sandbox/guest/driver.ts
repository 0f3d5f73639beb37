/**
 * The files in this folder run inside QuickJS. Each function is sent there as its own source
 * text, so it may use nothing from outside its body. None of it is trusted: the function's code
 * shares these globals, and can bend whatever is built on them.
 */
import type { Answer } from "../messages.ts";
import type { EventLoop } from "./event-loop.ts";
import type { Host } from "./host.ts";
import type { IntlPart } from "./intl.ts";
import type { JsonEncoder, JsonPart } from "./json.ts";

/** A kind and its JSON once the call has ended; until then, the empty string. */
type State = string;
type Handler = (input: unknown) => unknown;

export function createDriver(
  bridge: (method: string, args: string) => string,
  compile: (part: string) => (host: Host) => Record<string, unknown>,
  load: () => unknown,
  getHandlerName: () => string,
): { start(input: string): State; step(): State; reportRejection(reason: unknown): State } {
  const { parse, stringify } = JSON;
  const { isFinite } = Number;
  const { isArray } = Array;
  const { getPrototypeOf, prototype: objectPrototype } = Object;
  const parts: Record<string, unknown> = {};
  let handler: Handler | undefined;
  /** Each is a kind and its JSON. A failure overrides the result, even if it comes later. */
  let current: { result?: string; failure?: string };

  const host: Host = {
    now: Date.now,
    timeOrigin: 0,
    fail,
    results: new WeakSet(),
    stackOf: ({ stack }) =>
      String(stack ?? "").replace(/^.*(<currant>|\(native\)).*\n?/gm, "").trimEnd(),
    serialize,
    call: (method, ...args) => host.callWithJson(method, serialize(args, method)),
    callWithJson: (method, argsJson) => host.unwrapAnswer(parse(bridge(method, argsJson))),
    unwrapAnswer<T>({ value, error }: Answer): T {
      if (!error) return value as T;
      const ErrorType = error.code ? Error : error.name === "RangeError" ? RangeError : TypeError;
      throw Object.assign(new ErrorType(error.message), error);
    },
    loadPart: <T>(part: string) => (parts[part] ??= compile(part)(host)) as T,
  };

  /** Serializes the arguments of `method`, or a result. Plain data does not load the `json` part. */
  function serialize(root: unknown, method?: string): string {
    let encoder: JsonEncoder | undefined;
    const json = stringify(root, function (key, value): unknown {
      if (typeof value === "string") return value;
      if (typeof value !== "object") {
        if (isFinite(value) || typeof value === "boolean" || value === undefined) return value;
      } else if (value) {
        if (getPrototypeOf(value) === objectPrototype || isArray(value)) return value;
      } else if (this[key] instanceof Date) value = this[key]; // `toJSON` gave null for it.
      else return value;
      encoder ??= host.loadPart<JsonPart>("json").createEncoder(method);
      return encoder.convertValue(value, (method ? this === root : !key) ? undefined : key);
    }) ?? "null";
    return encoder ? encoder.unquoteIntegers(json) : json;
  }

  function provide(part: string, names: string[]): void {
    for (const name of names) {
      const set = (value: unknown): unknown =>
        Object.defineProperty(globalThis, name, { value, writable: true }) && value;
      const get = (): unknown => set(host.loadPart(part)[name]);
      Object.defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
  provide("raisin", ["raisin"]);
  provide("fetch", ["fetch", "Request", "Response"]);
  provide("headers", ["Headers"]);
  provide("blobs", ["Blob", "File", "FormData"]);
  provide("abort", ["AbortController", "AbortSignal", "DOMException"]);
  provide("console", ["console"]);
  provide("urls", ["URL", "URLSearchParams"]);
  provide("encoding", ["TextEncoder", "TextDecoder", "atob", "btoa", "crypto", "structuredClone"]);
  provide("intl", ["Intl"]);
  provide("eventLoop", ["setTimeout", "setInterval", "clearTimeout", "clearInterval"]);
  provide("eventLoop", ["queueMicrotask", "performance"]);

  // QuickJS has these methods, but ignores their `locales` and `options` arguments.
  function delegateLocaleMethod(type: { name: string; prototype: object }, name: string): void {
    function value(this: unknown, ...args: unknown[]): unknown {
      return host.loadPart<IntlPart>("intl").callLocaleMethod(type.name, name, this, args);
    }
    Object.defineProperty(type.prototype, name, { value, writable: true, configurable: true });
  }
  for (const type of [Date, Number, BigInt, Array, getPrototypeOf(Int8Array)]) {
    delegateLocaleMethod(type, "toLocaleString");
  }
  delegateLocaleMethod(Date, "toLocaleDateString");
  delegateLocaleMethod(Date, "toLocaleTimeString");
  delegateLocaleMethod(String, "toLocaleLowerCase");
  delegateLocaleMethod(String, "toLocaleUpperCase");
  delegateLocaleMethod(String, "localeCompare");

  function fail(error: unknown, call = current, prefix = ""): void {
    const failure = error instanceof Error
      ? { message: String(error).replace(/^Error: /, ""), stack: host.stackOf(error) }
      : { message: typeof error === "object" ? stringify(error) : String(error) };
    const [message, stack] = [
      prefix + failure.message.slice(0, 8192),
      failure.stack?.slice(0, 8192),
    ];
    call.failure ??= `${handler ? "error" : "unloaded"} ${stringify({ message, stack })}`;
  }

  function settle(value: unknown, call: typeof current): void {
    if (typeof (value as Promise<unknown> | undefined)?.then === "function") {
      Promise.resolve(value).then((last) => settle(last, call)).catch((error) => fail(error, call));
    } else {
      const kind = host.results.has(value as object) ? "result" : "value";
      call.result ??= `${kind} ${serialize(value)}`;
    }
  }

  async function loadAndRun(input: unknown): Promise<unknown> {
    // These globals are a copy of a snapshot, which is older.
    host.timeOrigin = host.now();
    const handlerName = getHandlerName();
    const exports = await load() as Record<string, unknown>;
    const found = exports[handlerName] ?? Reflect.get(globalThis, handlerName);
    if (typeof found !== "function") {
      throw new Error(`The entry file neither exports nor defines a function "${handlerName}".`);
    }
    return (handler = found as Handler)(input);
  }

  function attempt(work: () => State | void): State {
    try {
      const state = current.failure ?? work() ?? "";
      return current.failure ?? state;
    } catch (error) {
      fail(error);
      return current.failure!;
    }
  }

  /** Runs when no promise job is pending. */
  function advanceEventLoop(): State {
    const { result } = current;
    if (result !== undefined && !parts.eventLoop) return result;
    return host.loadPart<EventLoop>("eventLoop").runNextEvent(result !== undefined) ? "" : result!;
  }

  return {
    start(input) {
      current = {};
      (parts.eventLoop as EventLoop | undefined)?.reset();
      return attempt(() => settle((handler ?? loadAndRun)(parse(input)), current));
    },
    step: () => attempt(advanceEventLoop),
    reportRejection: (reason) =>
      attempt(() => fail(reason, current, "Unhandled promise rejection: ")),
  };
}
