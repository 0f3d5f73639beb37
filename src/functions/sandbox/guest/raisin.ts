import type { FetchResponse } from "../../http-fetch.ts";
import type { EventLoop } from "./event-loop.ts";
import type { Host } from "./host.ts";
import type { Base64Codec } from "./encoding.ts";
import type { TransactionPart } from "./transaction.ts";

export function createRaisin({ call, loadPart, results }: Host): Record<string, unknown> {
  const methods = (group: string, names: string[]): Record<string, unknown> =>
    Object.fromEntries(
      names.map((name) => [name, (...args: unknown[]) => call(`${group}.${name}`, ...args)]),
    );

  const absent = (name: string): unknown => {
    const refuse = (): never => {
      throw new Error(`raisin.${name} is not part of Currant.`);
    };
    return new Proxy(refuse, { get: refuse });
  };

  const callFunction = (...args: unknown[]): unknown => call("functions.call", ...args);
  const callAsync = (...args: unknown[]): Promise<unknown> =>
    loadPart<EventLoop>("eventLoop").startOperation("functions.call", args);
  let context: unknown;

  function encodeBody(body: unknown): { body: unknown; bodyType?: "form" | "bytes" } {
    if (body instanceof URLSearchParams) return { body: String(body), bodyType: "form" };
    if (!(body instanceof ArrayBuffer || ArrayBuffer.isView(body))) return { body };
    return { body: loadPart<Base64Codec>("encoding").encodeBase64(body), bodyType: "bytes" };
  }

  function fetchUrl(url: unknown, options?: { body?: unknown }): unknown {
    const request = options?.body ? { ...options, ...encodeBody(options.body) } : options;
    const { base64Body, ...response } = call<FetchResponse>("http.fetch", url, request);
    if (base64Body === undefined) return response;
    return { ...response, body: loadPart<Base64Codec>("encoding").decodeBase64(base64Body) };
  }

  const raisin = {
    nodes: {
      ...methods("nodes", [
        ...["get", "getById", "getChildren", "query", "search"],
        ...["create", "update", "updateProperty", "move", "delete"],
      ]),
      readAsset: (...args: unknown[]) =>
        loadPart<Base64Codec>("encoding").decodeBase64(call("nodes.readAsset", ...args)),
      transaction: (callback: unknown) =>
        loadPart<TransactionPart>("transaction").runTransaction(callback),
    },
    functions: { call: callFunction, execute: callFunction, callAsync },
    http: { fetch: fetchUrl },
    crypto: { uuid: () => call("uuid") },
    get context(): unknown {
      return context ??= call("context");
    },
    mcp: {
      ...methods("mcp", ["progress"]),
      get request(): unknown {
        return call("mcp.request");
      },
      result(result: unknown): object {
        if (typeof result !== "object" || result === null || Array.isArray(result)) {
          throw new TypeError("raisin.mcp.result takes an object, such as { content: [] }.");
        }
        const marked = { ...result };
        results.add(marked);
        return marked;
      },
    },
    sql: absent("sql"),
    ai: absent("ai"),
  };

  return { raisin };
}
