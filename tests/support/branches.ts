import assert from "node:assert/strict";
import { startShop } from "./content.ts";
import { REPO } from "./currant.ts";

export const BRANCHES = `/api/branches/${REPO}`;

/** Short ways to read and write one workspace of one branch, over REST. */
export function onBranch(shop, branch, workspace = "products") {
  const url = (path) => `/api/repository/${REPO}/${branch}/head/${workspace}${path}`;
  const children = (path) => shop.ok("GET", url(`${path}/`));
  const rpc = (slug, method, params, token) =>
    shop.request("POST", `/mcp/${REPO}/${branch}/${slug}`, {
      jsonrpc: "2.0",
      id: 1,
      method,
      params,
    }, token);
  async function tool(name, args, slug = "data") {
    const { body, text } = await rpc(slug, "tools/call", { name, arguments: args });
    assert.ok(body.result && !body.result.isError, text);
    return JSON.parse(body.result.content[0].text);
  }
  /** Every path, parents first and siblings in their order. */
  async function paths(root = "") {
    const below = [];
    for (const { path } of await children(root)) below.push(path, ...await paths(path));
    return below;
  }
  return {
    ...{ url, rpc, tool, paths },
    get: (path) => shop.ok("GET", url(path)),
    add: (path, properties = {}, node_type = "shop:Item", token = undefined) =>
      shop.ok("POST", url(path), { node_type, properties }, token),
    patch: (path, properties, token) => shop.ok("PATCH", url(path), { properties }, token),
    move: (path, targetPath) => shop.ok("POST", url(`${path}/raisin:cmd/move`), { targetPath }),
    delete: (path) => shop.ok("DELETE", url(path)),
    upload(path, text, method = "POST") {
      const form = new FormData();
      form.set("file", new File([text], path.split("/").at(-1), { type: "text/plain" }));
      return shop.ok(method, url(path), form);
    },
    download: async (path) => (await shop.request("GET", url(`${path}?command=download`))).text,
  };
}

/** A shop whose `main` is filled by `prepare`, with the branch `draft` made from it. */
export async function startBranched(prepare = () => {}, settings = undefined) {
  const shop = await startShop(settings);
  const [main, draft] = [onBranch(shop, "main"), onBranch(shop, "draft")];
  await prepare(main, shop);
  await shop.ok("POST", BRANCHES, { name: "draft" });
  const merge = (body, name = "draft") => shop.request("POST", `${BRANCHES}/${name}/merge`, body);
  return Object.assign(shop, {
    ...{ main, draft, merge },
    diff: (query = "", name = "draft") => shop.ok("GET", `${BRANCHES}/${name}/diff${query}`),

    /** Merges, taking `side` in every conflict, and returns the kinds of conflict that it met. */
    async mergeFor(side) {
      const [resolutions, kinds] = [{}, []];
      for (let reply; (reply = await merge({ resolutions })).status !== 200;) {
        assert.equal(reply.body.code, "MERGE_CONFLICT", reply.text);
        for (const { id, kind, choices } of reply.body.conflicts) {
          resolutions[id] = choices.includes(side) ? side : choices[0];
          kinds.push(kind);
        }
      }
      return kinds;
    },
  });
}

export async function countRows(shop, from) {
  return (await shop.currant.store.reader.get(`SELECT count(*) FROM ${from}`))[0];
}
