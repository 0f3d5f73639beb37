import { until } from "./currant.ts";

export const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** Sends a 2026-07-28 request, with the envelope and headers that the revision asks for. */
export function modernFetch(url, token, method, params = {}, { signal, headers } = {}) {
  return fetch(url, {
    method: "POST",
    signal,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      ...(params.name && { "mcp-name": params.name }),
      ...headers,
    },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 7,
      method,
      params: { ...params, _meta: { ...MODERN_META, ...params._meta } },
    }),
  });
}

/** Collects the JSON events of a response as they come. Use it with `await using`. */
export function collectEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const stream = {
    events: [],
    ended: false,
    named: (name) => stream.events.filter(({ method }) => method === `notifications/${name}`),
    /** Waits until there are `count` notifications of this name, and returns all there are. */
    heard: (name, count = 1) =>
      until(() => stream.named(name).length >= count && stream.named(name), name),
    [Symbol.asyncDispose]: () => reader.cancel().catch(() => {}),
  };
  (async () => {
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const blocks = (rest + read.value).split("\n\n");
      rest = blocks.pop();
      stream.events.push(
        ...blocks.filter((block) => block.startsWith("data: ")).map((block) =>
          JSON.parse(block.slice(6))
        ),
      );
    }
  })().catch(() => {}).finally(() => stream.ended = true);
  return stream;
}

/** Opens `subscriptions/listen`, and waits for its acknowledgement. */
export async function listen(url, token, notifications) {
  const stream = collectEvents(
    await modernFetch(url, token, "subscriptions/listen", { notifications }),
  );
  await stream.heard("subscriptions/acknowledged");
  return stream;
}
