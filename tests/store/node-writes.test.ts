import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

const ROOT = join(import.meta.dirname, "../..");

/** The sorted paths of the source files that match `pattern`. */
function findSourceFiles(pattern) {
  return globSync("{actors,cli,machines,src}/**/*.ts", { cwd: ROOT })
    .filter((file) => pattern.test(readFileSync(join(ROOT, file), "utf8")))
    .map((file) => file.replaceAll("\\", "/"))
    .sort();
}

/** Matches a statement that changes a table whose name matches `table`. */
function createWritePattern(table) {
  const verb = String.raw`\bINTO|\bUPDATE(?: OR \w+)?|\.update\}|\bDELETE\s+FROM|\bTRUNCATE`;
  return new RegExp(String.raw`(?:${verb})\s+"?${table}`);
}

Deno.test("only row writes and a branch's bulk copy and purge change the nodes table", () => {
  assert.deepEqual(findSourceFiles(createWritePattern(String.raw`nodes\b`)), [
    "src/store/nodes/row-writes.ts",
    "src/store/nodes/workspace-copies.ts",
  ]);
});

Deno.test("only writeNodes calls writeRows", () => {
  assert.deepEqual(findSourceFiles(/\bwriteRows\b/), [
    "src/content/node-writes.ts",
    "src/store/nodes/row-writes.ts",
  ]);
});

Deno.test("only restore can name the nodes table through a variable", () => {
  const files = findSourceFiles(createWritePattern(String.raw`\$\{`));
  // The other files take the table from a list of string literals.
  const withLiteral = findSourceFiles(/["'`]nodes["'`]/);
  assert.deepEqual(
    files.filter((file) => !file.startsWith("src/store/tables/") || withLiteral.includes(file)),
    [
      "src/backups/restore.ts",
      "src/store/engine/write-buffer.ts",
      "src/store/nodes/workspace-copies.ts",
    ],
  );
  // The write buffer takes the table from a `RowInsert`.
  assert.deepEqual(findSourceFiles(/\btable: "nodes",\s+columns/), [
    "src/store/nodes/row-writes.ts",
  ]);
});
