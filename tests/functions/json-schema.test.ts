import assert from "node:assert/strict";
import { compileSchema } from "../../src/functions/json-schema.ts";

Deno.test("a schema check names each fault and where it is", async () => {
  const check = compileSchema({
    required: ["id"],
    additionalProperties: false,
    properties: { id: {}, "a/b c": { items: { $ref: "#/$defs/word" } } },
    $defs: { word: { type: "string", pattern: "^(?!x)" } },
  });
  assert.equal(await check({ id: 1, "a/b c": ["y"] }), undefined);
  const message = await check({ "a/b c": ["y", 2], extra: 1 });
  for (const part of [/required property "id"/, /a\/b c\.1: .*"string"/, /extra: Not allowed/]) {
    assert.match(message, part);
  }
});

Deno.test("a schema is read as 2020-12 unless it declares draft-07", async () => {
  const schema = { $ref: "#/definitions/any", type: "string", definitions: { any: {} } };
  assert.match(await compileSchema(schema)(1), /string/);
  const $schema = "http://json-schema.org/draft-07/schema#";
  assert.equal(await compileSchema({ $schema, ...schema })(1), undefined);
});

Deno.test("an unusable schema is refused with the cause", () => {
  const cases = [
    [{ properties: { a: { type: "strng" } } }, /properties\.a\.type.*Did you mean "string"/],
    [{ properties: { a: "string" } }, /properties\.a: Expected a schema/],
    [{ required: true }, /required/],
    [{ pattern: "(" }, /pattern/],
    [{ $ref: "https://example.test/schema" }, /not in this schema/],
    [{ $schema: "https://example.test/dialect" }, /\$schema/],
  ];
  for (const [schema, cause] of cases) assert.throws(() => compileSchema(schema), cause);
});

Deno.test("a pattern that backtracks, or a reference to itself, ends as a fault", async () => {
  const check = compileSchema({ pattern: "^(a+)+$" });
  assert.match(await check(`${"a".repeat(60)}!`), /took over/);
  assert.match(await compileSchema({ $ref: "#" })(1), /cannot be checked|took over/);
});

Deno.test("a schema that has been slow is checked off the main thread, with the same answers", async () => {
  const check = compileSchema({ pattern: "^(a+)+$" });
  const answers = [`${"a".repeat(60)}!`, "aaa", "b"].map((value) => check(value));
  assert.ok(answers.every((answer) => answer instanceof Promise));
  const [slow, fitting, unfitting] = await Promise.all(answers);
  assert.match(slow, /took over/);
  assert.equal(fitting, undefined);
  assert.match(unfitting, /does not match/);
});
