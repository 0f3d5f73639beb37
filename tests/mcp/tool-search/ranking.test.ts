import assert from "node:assert/strict";
import { ToolIndex } from "../../../src/mcp/tool-search/ranking.ts";
import { startGateway } from "../../support/connections.ts";
import { remoteTool, startRemote } from "../../support/remotes.ts";
import { corpus, labelledQueries } from "../../support/tool-corpus.ts";

const tool = (name, rest) => ({ definition: remoteTool(name, { description: "", ...rest }) });
const names = (tools) => tools.map(({ definition }) => definition.name);

async function searcher(tools, visible = tools) {
  const [index, shown] = [await ToolIndex.of(tools), new Set(visible)];
  return (query, limit = 5) => names(index.search(query, limit, shown));
}

Deno.test("the right tool of over 300 is in the top five for 90% of queries, in a tenth of the bytes", async () => {
  await using stack = new AsyncDisposableStack();
  const remotes = [...corpus()].map(([slug, tools]) => [slug, stack.use(startRemote({ tools }))]);
  await using app = await startGateway();
  await Promise.all(remotes.map(([slug, remote]) => app.connect(slug, remote)));
  const connections = remotes.map(([slug]) => slug);
  await app.server("plain", { connections });
  await app.server("search", { connections, tool_search: true });
  const all = await app.toolNames("plain");
  assert.ok(all.length >= 300);

  const ranks = [];
  let replyBytes = 0;
  for (const [query, right] of labelledQueries("queries.txt")) {
    assert.ok(all.includes(right), right);
    const reply = await app.rpc("search", "tools/call", {
      name: "find_tools",
      arguments: { query },
    });
    const { tools } = JSON.parse(reply.body.result.content[0].text);
    ranks.push(tools.findIndex(({ name }) => name === right));
    if (ranks.at(-1) < 0) console.log(`Missed: ${query}`);
    replyBytes += reply.text.length;
  }
  const listBytes = async (slug) => (await app.rpc(slug, "tools/list")).text.length;
  const figures = {
    tools: all.length,
    queries: ranks.length,
    first: ranks.filter((rank) => rank === 0).length,
    topFive: ranks.filter((rank) => rank >= 0).length,
    plainList: await listBytes("plain"),
    searchList: await listBytes("search"),
    meanReply: Math.round(replyBytes / ranks.length),
  };
  console.log(figures);
  assert.ok(figures.queries >= 50 && figures.topFive >= 0.9 * figures.queries);
  assert.ok(figures.searchList + figures.meanReply < figures.plainList / 10);
});

Deno.test("words are found in any style of name, in descriptions and in nested parameters", async () => {
  const nested = { items: { properties: { sku: { description: "A barcode", enum: ["ean13"] } } } };
  const search = await searcher([
    ...["list_users", "close-ticket", "mergePullRequest", "IAMRoleGet"].map((name) => tool(name)),
    tool("a", { description: "Publishes to a GitHub repository" }),
    tool("b", { inputSchema: { properties: { lines: nested } } }),
  ]);
  const expected = {
    "listUsers": "list_users",
    "closing tickets": "close-ticket",
    "pull_request": "mergePullRequest",
    "iam": "IAMRoleGet",
    "github": "a",
    "repo": "a",
    "SKU": "b",
    "barcodes": "b",
    "ean13": "b",
    "b": "b",
  };
  for (const [query, name] of Object.entries(expected)) {
    assert.deepEqual(search(query), [name], query);
  }
  assert.deepEqual(search("the weather (.*"), []);
});

Deno.test("hidden tools change no ranking", async () => {
  const tools = [...corpus()].flatMap(([slug, tools]) =>
    tools.map((one) => ({ definition: { ...one, name: `${slug}__${one.name}` } }))
  );
  const visible = tools.filter((_, place) => place % 3 === 0);
  const [among, alone] = [await searcher(tools, visible), await searcher(visible)];
  for (const [query] of labelledQueries("queries.txt")) {
    assert.deepEqual(among(query, 50), alone(query, 50), query);
  }
  assert.ok(!among(tools[1].definition.name).includes(tools[1].definition.name));
});

Deno.test("ten thousand tools are searched in milliseconds", async () => {
  const models = [...corpus().values()].flat();
  const tools = Array.from({ length: 10_000 }, (_, n) => {
    const model = models[n % models.length];
    return {
      definition: { ...model, name: `service${Math.floor(n / models.length)}__${model.name}` },
    };
  });
  const started = performance.now();
  const search = await searcher(tools);
  const built = performance.now();
  const queries = labelledQueries("queries.txt");
  for (const [query] of queries) assert.equal(search(`list ${query}`).length, 5);
  const searchMs = (performance.now() - built) / queries.length;
  console.log({ indexMs: built - started, searchMs });
  assert.ok(searchMs < 100);
  assert.equal(search("service7 geocode")[0], "service7__geocode");
});
