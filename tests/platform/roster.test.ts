import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Roster } from "../../src/platform/roster.ts";

Deno.test("a roster holds what a set would, whoever leaves and however often", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(), { freq: 2 }), { size: "medium" }), (steps) => {
      const [roster, expected, exits] = [new Roster(), new Set(), []];
      for (const step of steps) {
        if (step === null || exits.length === 0) {
          expected.add(exits.length);
          exits.push(roster.add(exits.length));
        } else {
          expected.delete(step % exits.length);
          exits[step % exits.length]();
        }
        assert.deepEqual(new Set(roster.members), expected);
        assert.equal(roster.size, expected.size);
      }
    }),
    { seed: 1 },
  );
});
