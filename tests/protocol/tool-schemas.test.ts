import assert from "node:assert/strict";
import { compileSchema } from "../../src/functions/json-schema.ts";
import { adaptInputSchema, repairSchema } from "../../src/protocol/tool-schemas.ts";
import { findCodec } from "../../src/protocol/versions.ts";

const STRING = { type: "string" };

Deno.test("a schema that model APIs accept is listed byte for byte", () => {
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    type: "object",
    properties: {
      required: { anyOf: [STRING, { type: "null" }], default: null, "x-label": null },
      items: { type: "array", items: { $ref: "#/$defs/row" }, default: [] },
      properties: { enum: [null, [], { type: "array" }], const: null },
      anything: true,
    },
    required: [],
    additionalProperties: false,
    $defs: { row: { type: "object" } },
  };
  assert.equal(JSON.stringify(adaptInputSchema(schema)), JSON.stringify(schema));
});

Deno.test("an input schema gets properties at its root, and items for every array", () => {
  assert.deepEqual(adaptInputSchema({ type: "object" }), { type: "object", properties: {} });
  const createSchema = (items) => ({
    type: "object",
    properties: {
      tags: { type: ["array", "null"], ...items },
      rows: { type: "array", items: { anyOf: [{ type: "array", ...items }] } },
    },
    $defs: { list: { type: "array", ...items } },
  });
  const original = createSchema();
  assert.deepEqual(adaptInputSchema(original), createSchema({ items: {} }));
  assert.deepEqual(original, createSchema());
});

Deno.test("serialization errors are repaired at any depth", () => {
  const filter = { type: "OBJECT", properties: [], required: null, additionalProperties: [] };
  const name = { type: "string", description: null, required: true };
  assert.deepEqual(repairSchema({ properties: { filter, name, value: [] }, required: "filter" }), {
    properties: {
      filter: { type: "object", properties: {}, additionalProperties: {} },
      name: STRING,
      value: {},
    },
    required: ["filter", "name"],
  });
});

Deno.test("a root union becomes one object that accepts every branch", async () => {
  const createBranch = (kind, name, property) => ({
    properties: { kind: { const: kind }, [name]: property },
    required: ["kind", name],
  });
  const adapted = adaptInputSchema({
    type: "object",
    oneOf: [
      createBranch("link", "url", STRING),
      createBranch("copy", "source", { $ref: "#/oneOf/0/properties/url" }),
      { $ref: "#/$defs/inline" },
    ],
    not: { required: ["url", "source"] },
    $defs: { inline: createBranch("inline", "size", { type: "integer" }) },
  });
  assert.deepEqual(Object.keys(adapted), [
    "type",
    "$defs",
    "properties",
    "required",
    "description",
  ]);
  assert.deepEqual(adapted.required, ["kind"]);
  assert.equal(adapted.description, "Requires one of: url; source; size.");
  const findErrors = compileSchema(adapted);
  for (const args of [{ kind: "copy", source: "a" }, { kind: "inline", size: 1 }]) {
    assert.equal(await findErrors(args), undefined);
  }
  assert.match(await findErrors({ kind: "copy", source: 1 }), /source/);
  assert.match(await findErrors({ kind: "move" }), /kind/);
});

Deno.test("a root $ref is inlined, even if it refers to itself", () => {
  const args = { properties: { id: STRING }, required: ["id"], allOf: [{ $ref: "#" }] };
  const adapted = adaptInputSchema({ $ref: "#/definitions/args", definitions: { args } });
  assert.deepEqual(adapted, {
    definitions: { args },
    properties: { id: STRING },
    required: ["id"],
  });
});

Deno.test("only 2026-07-28 lists a root allOf", () => {
  const allOf = [{ properties: { id: STRING }, required: ["id"] }];
  const encodeSchema = (version) =>
    findCodec(version).encodeToolDefinition({ inputSchema: { type: "object", allOf } }).inputSchema;
  assert.deepEqual(encodeSchema("2025-11-25"), { type: "object", ...allOf[0] });
  assert.deepEqual(encodeSchema("2026-07-28"), { type: "object", allOf, properties: {} });
});
