import assert from "node:assert/strict";
import { ProcessCapacity } from "../../actors/process/capacity.ts";
import { nextTurn } from "../../src/platform/pace.ts";

function createPool(maxProcesses) {
  const capacity = new ProcessCapacity(maxProcesses);
  const [started, evicted] = [[], []];
  let clock = 0;
  async function request(caller, count, usage = "busy") {
    for (let index = 0; index < count; index++) {
      const user = {
        ...{ name: "fixture", command: {}, caller, isAnonymous: true, lastUsedAt: clock++ },
        getUsage: () => usage,
        evict: () => (evicted.push(caller), capacity.release(user)),
      };
      capacity.acquire(user).then(() => started.push(user));
    }
    await nextTurn();
  }
  return { capacity, started, evicted, request, list: () => started.map(({ caller }) => caller) };
}

Deno.test("one address's busy processes leave room for another, who is also served first", async () => {
  const pool = createPool(4);
  await pool.request("a", 10);
  await pool.request("b", 1);
  await pool.request("c", 1);
  assert.deepEqual(pool.list(), ["a", "a", "a", "b"]);
  pool.capacity.release(pool.started[0]);
  await nextTurn();
  assert.deepEqual(pool.list().slice(4), ["c"]);
});

Deno.test("the anonymous caller with the most processes loses an idle one first", async () => {
  const pool = createPool(4);
  await pool.request("a", 1, "idle");
  await pool.request("b", 3, "idle");
  await pool.request("c", 1);
  assert.deepEqual(pool.evicted, ["b"]);
});
