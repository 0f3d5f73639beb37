import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { ALL_OPERATIONS, until } from "../support/currant.ts";
import { spawnServe } from "../support/process.ts";

const ROUNDS = 20;
const WRITERS = 8;

/** Repeatable numbers below `bound`. Where the kill lands is left to chance. */
function randomFrom(seed) {
  return (bound) => (seed = seed * 48271 % 0x7fffffff) % bound;
}

/**
 * One client, writing under its own folder. `tree` maps each path to its word as last
 * acknowledged; `unanswered` is the tree if the write in flight at the kill took effect.
 */
class Writer {
  acknowledged = 0;
  #serial = 0;

  constructor(index) {
    this.root = `/w${index}`;
    this.tree = { [this.root]: "root" };
    this.random = randomFrom(index + 1);
  }

  #plan() {
    const { tree, root, random } = this;
    const paths = Object.keys(tree).sort();
    const [path, other] = [paths[random(paths.length)], paths[random(paths.length)]];
    const inside = (candidate) => `${candidate}/`.startsWith(`${path}/`);
    const word = `${root.slice(1)}n${this.#serial++}`;
    const choice = path === root ? 0 : random(10);
    const mapped = (change) => Object.fromEntries(Object.entries(tree).flatMap(change));
    if (choice === 9 || (choice > 5 && paths.length > 25)) {
      return ["delete_node", { path }, mapped((entry) => inside(entry[0]) ? [] : [entry])];
    }
    if (choice > 6 && !inside(other)) {
      const moved = (old) => inside(old) ? other + old.slice(path.lastIndexOf("/")) : old;
      const args = { path, new_parent_path: other };
      return ["move_node", args, mapped(([old, value]) => [[moved(old), value]])];
    }
    if (choice > 4) {
      return ["update_node", { path, properties: { word } }, { ...tree, [path]: word }];
    }
    const node = { parent_path: path, name: `n${this.#serial}`, node_type: "Item" };
    return ["create_node", { ...node, properties: { word } }, {
      ...tree,
      [`${path}/${node.name}`]: word,
    }];
  }

  async writeUntilKilled(server) {
    while (true) {
      const [tool, args, next] = this.#plan();
      this.unanswered = next;
      const reply = await server.call("data", tool, args).catch((error) => {
        if (error instanceof assert.AssertionError) throw error;
      });
      if (!reply) return;
      assert.equal(reply.error, undefined);
      this.tree = next;
      this.acknowledged++;
    }
  }

  /** The stored tree must be the acknowledged one, with the last write whole or not at all. */
  reconcile(rows) {
    const own = rows.filter(({ path }) => `${path}/`.startsWith(`${this.root}/`));
    const stored = Object.fromEntries(own.map(({ path, word }) => [path, word]));
    try {
      assert.deepEqual(stored, this.unanswered);
    } catch {
      assert.deepEqual(stored, this.tree);
    }
    this.tree = stored;
  }
}

async function soundRows(server, dataDir) {
  // A search waits for the index to catch up with the log.
  await server.call("data", "search_nodes", { query: "root" });
  using db = new DatabaseSync(`${dataDir}/currant.db`, { readOnly: true });
  const all = (text, ...params) => db.prepare(text).all(...params).map((row) => ({ ...row }));
  assert.deepEqual(all("PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
  const misplaced = all(`SELECT n.path FROM nodes n
    LEFT JOIN nodes p ON p.space = n.space AND p.id = n.parent_id
    WHERE (n.parent_id <> '' AND p.id IS NULL) OR n.path <> coalesce(p.path, '') || '/' || n.name`);
  assert.deepEqual(misplaced, []);
  assert.deepEqual(
    all("SELECT rowid AS key FROM search_index ORDER BY 1"),
    all("SELECT key FROM nodes ORDER BY 1"),
  );
  const rows = all("SELECT key, space, path, properties ->> 'word' AS word FROM nodes");
  for (const { key, space, word } of rows.filter(({ word }) => word && word !== "root")) {
    const indexed = all("SELECT rowid AS key FROM search_index(?)", `"${space}_${word}"`);
    assert.deepEqual(indexed, [{ key }]);
  }
  return rows;
}

Deno.test("SIGKILL during concurrent writes loses none that was acknowledged", async () => {
  const dataDir = await Deno.makeTempDir({ prefix: "currant-test-" });
  const writers = Array.from({ length: WRITERS }, (_, index) => new Writer(index));
  const acknowledged = () => writers.reduce((sum, writer) => sum + writer.acknowledged, 0);
  const random = randomFrom(7);
  let server = await spawnServe(dataDir);
  try {
    await server.workspace("products");
    await server.server("data", { data: { workspaces: ["products"], operations: ALL_OPERATIONS } });
    for (const { root } of writers) await server.add("products", root, "Item", { word: "root" });
    for (let round = 0; round < ROUNDS; round++) {
      const target = acknowledged() + 30 + random(300);
      const writing = Promise.all(writers.map((writer) => writer.writeUntilKilled(server)));
      await Promise.race([writing, until(() => acknowledged() >= target, "enough writes")]);
      assert.equal((await server.kill()).signal, "SIGKILL");
      await writing;
      server = await spawnServe(dataDir);
      const rows = await soundRows(server, dataDir);
      for (const writer of writers) writer.reconcile(rows);
    }
  } finally {
    await server.kill();
    await Deno.remove(dataDir, { recursive: true });
  }
});
