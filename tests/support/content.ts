import assert from "node:assert/strict";
import { ALL_OPERATIONS, REPO, startCurrant } from "./currant.ts";

export const PRODUCTS = { repo: REPO, branch: "main", workspace: "products" };
export const ACCESS = "raisin:access_control";
export const EVERY_RIGHT = ["create", "read", "update", "delete"];

/** A Currant with every data tool on `products`, and short ways to reach that workspace. */
export async function startShop(settings) {
  const shop = await startCurrant(settings);
  await shop.server("data", { data: { workspaces: ["products"], operations: ALL_OPERATIONS } });
  const tool = (name, args, token) => shop.call("data", name, args, token);
  return Object.assign(shop, {
    tool,
    item: (path, properties, type = "shop:Item") => shop.add("products", path, type, properties),
    rest: (method, path, body, token, headers) =>
      shop.request(method, shop.nodeUrl("products", path), body, token, headers),
    declare: (name, declaration) =>
      shop.add("raisin:system", `/node-types/${name}`, "raisin:NodeType", declaration),

    /** The paths that a query gives, over all of its pages. */
    async paths(query = {}, token) {
      const paths = [];
      let cursor;
      do {
        const page = await tool("query_nodes", { ...query, cursor }, token);
        assert.ok(page.nodes, page.error);
        paths.push(...page.nodes.map(({ path }) => path));
        cursor = page.next_cursor;
      } while (cursor);
      return paths;
    },

    async found(query, token) {
      const { hits, error } = await tool("search_nodes", { query }, token);
      assert.ok(hits, error);
      return hits.map(({ path }) => path);
    },
  });
}

export function assertRefused(reply, status, code, message = /./) {
  assert.deepEqual([reply.status, reply.body?.code], [status, code], reply.text);
  assert.match(reply.body.message, message);
}
