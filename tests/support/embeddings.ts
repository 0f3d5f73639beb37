/** Each group of words is one direction of the stand-in's vectors. */
const TOPICS = [
  /teapot|kettle|brew/gi,
  /bicycle|pedal|ride/gi,
  /umbrella|rain/gi,
  /poison|danger/gi,
];

/**
 * A loopback stand-in for an OpenAI-compatible endpoint. `intercept` may answer in its place, and
 * `padding` lengthens the vectors. Use it with `await using`.
 */
export function startEmbeddings() {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const { model, input } = await request.json();
    const authorization = request.headers.get("authorization");
    endpoint.requests.push({ path: new URL(request.url).pathname, authorization, model, input });
    const intercepted = await endpoint.intercept?.(input);
    if (intercepted) return intercepted;
    const data = input.map((text, index) => ({
      index,
      embedding: [...TOPICS.map((topic) => text.match(topic)?.length ?? 0), 0.2]
        .concat(endpoint.padding),
    }));
    return Response.json({ data: data.reverse() });
  });
  const endpoint = {
    requests: [],
    padding: [],
    intercept: undefined,
    settings: { url: `http://127.0.0.1:${server.addr.port}/v1`, model: "topics" },
    texts: () => endpoint.requests.flatMap(({ input }) => input),
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
  return endpoint;
}
