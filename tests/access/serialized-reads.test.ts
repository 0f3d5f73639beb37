import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import {
  childrenSchema,
  listChildren,
  queryNodes,
  querySchema,
} from "../../src/content/query/query.ts";
import { nodeNotFound } from "../../src/content/reader.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { ALL_OPERATIONS, REPO, startCurrant } from "../support/currant.ts";

const SEED = Number(Deno.env.get("MODEL_SEED") ?? 20270108);
const RUN_COUNT = Number(Deno.env.get("MODEL_RUNS") ?? 20);

const oneOf = fc.constantFrom;
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const KEYS = ["price", "color", "memo", "id", "constructor", "7", 'say "hi"'];
const CONDITIONS = [
  "node.price < 2",
  "node.color == 'red' || node.name == 'a'",
  "has(node.memo) && !('7' in node)",
  "node['constructor'] != 'red'",
  "node.properties.id == 'red' || node.has_children",
  "[0, 1].exists(limit, node.price == limit)",
  "node.id.size() > 5 && node.workspace != '' && node.node_type == 'Item'",
  "auth.roles.size() > 0 && {'shade': node.color}.shade != 'blue'",
];

const value = fc.oneof(
  oneOf("red", "blue"),
  oneOf(1e21, 0.1, true, "\0\n\u2028\ud800", '\\"', "é😀", [{ color: "red" }], "x".repeat(40_000)),
);
const properties = fc.record(
  { ...Object.fromEntries(KEYS.map((key) => [key, value])), price: fc.nat(3) },
  { requiredKeys: [] },
).map((record) => ({ ...record }));
const nodes = fc.array(
  fc.record({
    parentIndex: fc.nat(99),
    name: oneOf("a", "b", 'q"', "back\\slash", "é😀", "\u2028]"),
    node_type: oneOf("Item", "Note"),
    properties,
  }),
  { minLength: 14, maxLength: 14 },
);
const grants = fc.array(
  fc.record({
    path: oneOf("**", "**", "*", "a/**", "*/*"),
    node_types: optional(oneOf(["Item"])),
    fields: optional(fc.subarray(KEYS, { minLength: 3 })),
    except_fields: optional(fc.subarray(KEYS, { maxLength: 1 })),
    condition: optional(oneOf(...CONDITIONS)),
  }),
  { minLength: 1, maxLength: 3 },
);
const queries = fc.array(
  fc.record({
    limit: oneOf(2, 50),
    where: optional(oneOf({ price: { lt: 3 } }, { name: { ne: "a" } })),
    order_by: optional(oneOf("-price", "name")),
    fields: optional(fc.subarray(KEYS, { maxLength: 2 })),
  }),
  { minLength: 3, maxLength: 3 },
);

/** A condition that uses `node` as a whole is evaluated each time, on all of its properties. */
function requireWholeNode(grant) {
  return { ...grant, condition: grant.condition && `(${grant.condition}) && size(node) >= 0` };
}

function createTree({ content }, ref, drawnNodes) {
  return content.edit(SYSTEM_PRINCIPAL, ref, async (editor) => {
    const paths = ["/"];
    for (const { parentIndex, ...node } of drawnNodes) {
      const parent = paths[parentIndex % Math.min(paths.length, 4)];
      if (await editor.reader.find(`${parent}/${node.name}`)) continue;
      paths.push((await editor.create(parent, node)).path);
    }
    return paths;
  });
}

/** The text of a data tool's result. */
function serializeOutcome(result) {
  return result.then(JSON.stringify, (error) => {
    if (!(error instanceof CurrantError)) throw error;
    return `${error.code}: ${error.message}`;
  });
}

Deno.test("replies with stored JSON text equal the serialized nodes, under random grants", async () => {
  await using shop = await startCurrant();
  const { access, content } = shop.currant;
  const outcomes = new Set();
  let runIndex = 0;

  const agrees = fc.asyncProperty(nodes, grants, queries, async (nodes, drawnGrants, queries) => {
    const workspace = `run-${runIndex++}`;
    const ref = { repo: REPO, branch: "main", workspace };
    await shop.workspace(workspace);
    await shop.server(workspace, { data: { workspaces: [workspace], operations: ALL_OPERATIONS } });
    const paths = await createTree(shop.currant, ref, nodes);
    const grants = drawnGrants.map((grant) => ({ ...grant, workspace, operations: ["read"] }));
    const key = await shop.userWith(workspace, grants);
    const referenceKey = await shop.userWith(`${workspace}-whole`, grants.map(requireWholeNode));
    const reader = await content.read(await access.authenticate(`Bearer ${referenceKey}`), ref);

    async function compareCall(name, args, expectedResult) {
      const expected = await serializeOutcome(expectedResult);
      const { body } = await shop.rpc(workspace, "tools/call", { name, arguments: args }, key);
      assert.equal(body.result.content[0].text, expected);
      outcomes.add(`${name} ${body.result.isError ? "error" : "ok"}`);
      return body.result.isError ? undefined : JSON.parse(expected);
    }

    const visibleNodes = new Map();
    for (const path of paths.slice(1)) {
      const expected = reader.find(path)
        .then((node) => node ?? Promise.reject(nodeNotFound(path, ref)));
      visibleNodes.set(path, await compareCall("get_node", { path }, expected));
      const { status, text } = await shop.request(
        "GET",
        shop.nodeUrl(workspace, path),
        undefined,
        key,
      );
      if (visibleNodes.get(path)) assert.equal(text, JSON.stringify(visibleNodes.get(path)));
      else assert.equal(status, 404);
    }
    for (const parent_path of paths.slice(0, 4)) {
      const expected = listChildren(reader, childrenSchema.parse({ parent_path }));
      const listing = await compareCall("list_children", { parent_path }, expected);
      const url = shop.nodeUrl(workspace, parent_path === "/" ? "/" : `${parent_path}/`);
      const { status, text } = await shop.request("GET", url, undefined, key);
      if (listing) assert.equal(text, JSON.stringify(listing.children));
      else assert.equal(status, 404);
      for (const child of listing?.children ?? []) {
        assert.deepEqual(child, visibleNodes.get(child.path));
      }
    }
    for (const query of queries) {
      let cursor;
      do {
        const args = { ...query, cursor };
        const expected = queryNodes(reader, querySchema.parse(args));
        const page = await compareCall("query_nodes", args, expected);
        for (const node of page?.nodes ?? []) {
          const visible = visibleNodes.get(node.path);
          const selected = Object.entries(visible.properties)
            .filter(([name]) => !query.fields?.length || query.fields.includes(name));
          assert.deepEqual(node, { ...visible, properties: Object.fromEntries(selected) });
        }
        cursor = page?.next_cursor;
        if (cursor) outcomes.add("next page");
      } while (cursor);
    }
  });
  await fc.assert(agrees, { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true });

  for (
    const outcome of [
      ...["get_node ok", "get_node error", "list_children ok", "list_children error"],
      ...["query_nodes ok", "next page"],
    ]
  ) assert.ok(outcomes.has(outcome), `No run had the outcome "${outcome}"`);
});
