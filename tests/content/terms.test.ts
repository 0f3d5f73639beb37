import assert from "node:assert/strict";
import * as fc from "fast-check";
import { countTerms, termsOf } from "../../src/content/search/terms.ts";

const PARTS = "y i e a s ies sses ed ing ational ness Run skY É ß 7 東 京 𠮷 - \n".split(" ");

Deno.test("counting terms agrees with the terms that the index gets", () => {
  const text = fc.array(fc.constantFrom(...PARTS, " ", " ")).map((parts) => parts.join(""));
  fc.assert(fc.property(fc.array(text), text, (texts, other) => {
    const indexed = termsOf(texts.join("\n"), "index");
    const terms = [...new Set(termsOf(`${texts[0]} ${other}`, "query"))];
    assert.deepEqual(countTerms(texts, terms), {
      all: indexed.length,
      each: terms.map((term) => indexed.filter((found) => found === term).length),
    });
  }));
});
