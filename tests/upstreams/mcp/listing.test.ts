import assert from "node:assert/strict";
import { MAX_DEFINITION_NESTING, MAX_DEFINITION_SIZE } from "../../../src/upstreams/definitions.ts";
import { MAX_TOOLS } from "../../../src/upstreams/mcp/listing.ts";
import { clientFor, failsWith } from "../../support/remote-client.ts";
import { remoteTool, rpcError, startStandIn } from "../../support/remotes.ts";

async function listing(page) {
  await using remote = startStandIn(({ message }) =>
    message.method === "tools/list" ? page(message.params.cursor, message, remote) : undefined
  );
  await using client = clientFor(remote);
  return { ...await client.listTools(), requests: remote.requests };
}

const namesIn = (tools) => tools.map(({ name }) => name);
const many = (count, from = 0) =>
  Array.from({ length: count }, (_, n) => remoteTool(`t${from + n}`));
const nested = (depth) => depth === 1 ? {} : { in: nested(depth - 1) };
const taking = (name, properties, rest) =>
  remoteTool(name, { inputSchema: { type: "object", properties, ...rest } });

Deno.test("every page is read, up to the stated number of tools", async () => {
  const paged = (total) => (cursor = "0") => {
    const next = Number(cursor) + 1000;
    return { tools: many(1000, Number(cursor)), nextCursor: next < total ? String(next) : null };
  };
  assert.deepEqual(namesIn((await listing(paged(MAX_TOOLS))).tools), namesIn(many(MAX_TOOLS)));
  await failsWith(listing(paged(50_000)), "protocol_error", /more than 10000 tools/);
  await failsWith(listing(() => ({ tools: many(50_000) })), "protocol_error", /more than 10000/);
});

Deno.test("a listing that repeats itself stops, and keeps the tools seen", async () => {
  let requestCount = 0;
  for (
    const [page, toolCount] of [
      [() => ({ tools: many(2), nextCursor: "a" }), 2],
      [() => ({ tools: many(2), nextCursor: crypto.randomUUID() }), 2],
      [(cursor) => ({ tools: many(2, cursor ? 2 : 0), nextCursor: "a" }), 4],
      [(cursor = "0") => ({ tools: many(1, +cursor), nextCursor: String(1 + cursor % 3) }), 4],
      [() => ({ tools: many(1, Math.min(requestCount++, 4)), nextCursor: "a" }), 5],
      [() => ({ tools: [], nextCursor: "a" }), 0],
    ]
  ) {
    const { tools, skipped, requests } = await listing(page);
    assert.deepEqual([namesIn(tools), skipped], [namesIn(many(toolCount)), []]);
    assert.ok(requests.length < 10);
  }
});

Deno.test("endless empty pages end in an error", async () => {
  const endless = (cursor = "0") => ({ tools: [], nextCursor: String(Number(cursor) + 1) });
  await failsWith(listing(endless), "protocol_error", /1000 pages/);
});

Deno.test("an empty cursor is followed, unless the remote meant it as the end", async () => {
  const first = { tools: many(1), nextCursor: "" };
  for (
    const [second, names] of [
      [() => ({ tools: many(1, 1) }), ["t0", "t1"]],
      [() => first, ["t0"]],
      [(message) => rpcError(message, -32602, "Invalid cursor"), ["t0"]],
    ]
  ) {
    const { tools, skipped } = await listing((cursor, message) =>
      cursor === "" ? second(message) : first
    );
    assert.deepEqual([namesIn(tools), skipped], [names, []]);
  }
});

Deno.test("a definition is kept whole, and no reference in it is fetched", async () => {
  let given;
  const { tools, requests } = await listing((_cursor, _message, { origin }) => {
    given = taking("t", { a: { $ref: "#/definitions/a" }, b: { $ref: `${origin}/b.json` } }, {
      $schema: "http://json-schema.org/draft-07/schema#",
      definitions: { a: { type: "string" } },
    });
    return { tools: [Object.assign(given, { annotations: { readOnlyHint: true }, extra: [1] })] };
  });
  assert.deepEqual(tools, [given]);
  assert.ok(requests.every(({ path }) => path === "/mcp"));
});

Deno.test("a missing schema, a missing type and null fields are made good", async () => {
  const tools = [{ name: "a" }, { name: "b", inputSchema: { required: null }, description: null }];
  assert.deepEqual((await listing(() => ({ tools }))).tools, [
    { name: "a", inputSchema: { type: "object" } },
    { name: "b", inputSchema: { type: "object" } },
  ]);
});

Deno.test("a bad definition is skipped with its reason, and costs no other", async () => {
  const marked = (type, name = "A") => ({ type, "x-mcp-header": name });
  const bad = [
    [null, /must be an object/],
    [{ name: 7 }, /name/],
    [remoteTool("nul\0"), /printable/],
    [remoteTool("first", { description: "Again." }), /same name/],
    [remoteTool("text", { inputSchema: "object" }), /inputSchema/],
    [remoteTool("list", { inputSchema: { type: "array" } }), /inputSchema.type/],
    [remoteTool("huge", { description: "x".repeat(MAX_DEFINITION_SIZE) }), /longer than/],
    [remoteTool("deep", { _meta: nested(MAX_DEFINITION_NESTING) }), /nests/],
    [taking("empty", { a: marked("string", "") }), /no header name/],
    [taking("spaced", { a: marked("string", "a b") }), /no header name/],
    [taking("twice", { a: marked("string"), b: marked("string", "a") }), /same x-mcp-header/],
    [taking("float", { a: marked("number") }), /not a string, integer or boolean/],
    [taking("in-list", { a: { type: "array", items: marked("string") } }), /not reached/],
    [taking("in-defs", {}, { $defs: { default: marked("string") } }), /not reached/],
  ];
  const good = [
    remoteTool("first"),
    remoteTool("deep-enough", { _meta: nested(MAX_DEFINITION_NESTING - 1) }),
    taking("lookalike", { "x-mcp-header": { type: "object", default: { "x-mcp-header": 1 } } }),
  ];
  const { tools, skipped } = await listing(() => ({
    tools: [good[0], ...bad.map(([tool]) => tool), ...good.slice(1)],
  }));
  assert.deepEqual(tools, good);
  assert.equal(skipped.length, bad.length);
  bad.forEach(([, reason], at) => assert.match(skipped[at].reason, reason));
});

Deno.test("a remote that offers no tools has none, but one that claims to must list them", async () => {
  const unknown = (_, message) => rpcError(message, -32601, "Method not found");
  await failsWith(listing(unknown), "protocol_error", /Method not found/);
  await using remote = startStandIn(({ message }) =>
    message.method === "tools/list"
      ? unknown(0, message)
      : { supportedVersions: ["2026-07-28"], capabilities: {} }
  );
  await using client = clientFor(remote);
  assert.deepEqual((await client.listTools()).tools, []);
});
