import { REPO } from "./currant.ts";
import { startSandbox } from "./sandbox.ts";

/** The start of a function's code. */
export const PRELUDE = `const { nodes } = raisin, { transaction } = nodes, ws = "products";
  const create = (parent, name, properties, node_type = "a:Item") =>
    nodes.create(ws, parent, { name, node_type, properties });
  const getCount = (path) => nodes.get(ws, path).properties.count;
  const setCount = (path, count) => nodes.updateProperty(ws, path, "count", count);
  const getErrorCode = (work) => { try { work() } catch (error) { return error.code } };`;

export const INCREMENT = `${PRELUDE}
  export function handler() {
    let attemptCount = 0;
    return transaction(() => {
      attemptCount++;
      return { count: setCount("/counter", getCount("/counter") + 1).properties.count, attemptCount };
    });
  }`;

export const LOOPBACK_POLICY = {
  network_policy: { http_enabled: true, allowed_urls: ["http://127.0.0.1:*/**"] },
};

/** A sandbox, and a loopback server that runs `app.onFetch` when a function calls `pause()`. */
export async function startTransactionSandbox() {
  const app = await startSandbox({ allow_private_addresses: true });
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async () => (await app.onFetch(), new Response()),
  );
  const pause = `const url = "http://127.0.0.1:${server.addr.port}/";
    const pause = () => raisin.http.fetch(url);`;
  const [run, dispose] = [app.run, app[Symbol.asyncDispose]];
  return Object.assign(app, {
    prelude: PRELUDE + pause,
    /** Returns the result of `body`, or else its error. */
    async evaluate(body, token) {
      const { result, error } = await run(app.prelude + body, LOOPBACK_POLICY, token);
      return error ?? result;
    },
    findNode: async (path) =>
      (await app.request("GET", `/api/repository/${REPO}/main/head/products${path}`)).body,
    async [Symbol.asyncDispose]() {
      await dispose();
      await server.shutdown();
    },
  });
}
