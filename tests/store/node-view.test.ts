import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createPropertyReader, NodeView } from "../../src/store/nodes/node-view.ts";

function createView(json) {
  return new NodeView(Array(15).fill(null).with(13, json), { workspace: "products" });
}

Deno.test("a property that is read from JSON text equals the parsed one", () => {
  const text = fc.array(fc.constantFrom("a", "a", "b", '"', '":"', "\\", "{", "}", ",", "\n"), {
    maxLength: 3,
  }).map((parts) => parts.join(""));
  const key = fc.oneof(fc.constantFrom("a", "b", "constructor"), text);
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(key, tie("value"), { maxKeys: 4 }),
    value: fc.oneof(
      { maxDepth: 2 },
      { arbitrary: text, weight: 4 },
      fc.constantFrom(1, null),
      fc.array(tie("value"), { maxLength: 2 }),
      tie("object"),
    ),
  }));
  const agrees = fc.property(object, key, (properties, name) => {
    const json = JSON.stringify(properties);
    const expected = new Map(Object.entries(JSON.parse(json))).get(name);
    assert.deepEqual(createPropertyReader(name)(createView(json)), expected);
  });
  fc.assert(agrees, { seed: 20270108, numRuns: 10_000 });
});

Deno.test("a top-level string property is read without parsing the other properties", () => {
  assert.equal(createPropertyReader("owner")(createView('{"size":1,"owner":"ann", …')), "ann");
});
