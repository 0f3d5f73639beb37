import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { compileEngine, Engine } from "../../src/functions/sandbox/child/engine.ts";
import { Realm } from "../../src/functions/sandbox/child/realm.ts";
import { createSnapshot } from "../../src/functions/sandbox/child/snapshot.ts";

Deno.test("a reset realm has no byte of the call that used it", async () => {
  const binaryUrl = new URL(import.meta.resolve("@jitl/quickjs-wasmfile-release-sync/wasm"));
  const wasmModule = compileEngine(await Deno.readFile(binaryUrl));
  const snapshot = await createSnapshot(await Engine.create(wasmModule, 0));
  const realm = new Realm(await Engine.create(wasmModule, 0), snapshot, 1000);
  const { bytes } = realm.engine.memory;
  realm.reset();
  const { randomState } = snapshot.addresses;
  const copyMemory = () => Buffer.from(bytes).fill(0, randomState, randomState + 8);
  const initialMemory = copyMemory();

  const code = `function handler(secret) {
    const recurse = (depth) => depth && [secret].map(() => recurse(depth - 1));
    recurse(100);
    return secret.repeat(500_000).toUpperCase().length;
  }`;
  const running = { call: { input: '"secret"', memoryBytes: 0 }, passCheckpoint: async () => {} };
  const program = { entry: { path: "/index.js", code }, handler: "handler" };
  assert.deepEqual(await realm.run(running, program), { kind: "value", json: "3000000" });
  assert.ok(copyMemory().includes("secret"));
  realm.reset();
  assert.ok(copyMemory().equals(initialMemory));
});
