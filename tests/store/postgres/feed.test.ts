import assert from "node:assert/strict";
import { SYSTEM_PRINCIPAL } from "../../../src/access/principal.ts";
import { ACCESS, assertRefused, PRODUCTS, startShop } from "../../support/content.ts";
import { REPO, startCurrant, until } from "../../support/currant.ts";
import { startDatabaseRelay } from "../../support/database-relay.ts";
import { freshDatabase, query } from "../../support/databases.ts";
import { startEmbeddings } from "../../support/embeddings.ts";
import { postgresTest } from "../../support/services.ts";
import { listen } from "../../support/streams.ts";

/** Two nodes. The far one reaches the database through `network`. */
async function startPair(settings) {
  const stack = new AsyncDisposableStack();
  const { url } = stack.use(await freshDatabase());
  const network = stack.use(await startDatabaseRelay(url));
  const near = stack.use(await startShop({ store: { url }, ...settings }));
  const far = stack.use(await startCurrant({ store: { url: network.url }, ...settings }));
  stack.defer(network.mend);
  return Object.assign(stack, { url, network, near, far });
}

const signal = ({ currant }, subject, count = 1) =>
  currant.store.write(async ({ record }) => {
    for (let n = 0; n < count; n++) {
      await record({
        kind: "signal",
        topic: "subscriptions",
        repo: "test",
        subject: `${subject}.${n}`,
      });
    }
  });

function hear({ currant }) {
  const heard = [];
  currant.store.onChange((changes) => {
    for (const { repo, subject } of changes) if (repo === "test") heard.push(subject);
  });
  return heard;
}

const readiness = async (node) => (await node.request("GET", "/readyz")).status;
const READ_ALL = [{ operations: ["read"] }];

postgresTest("every node hears every commit once, in one order, across reconnects", async () => {
  await using pair = await startPair();
  const { near, far, network } = pair;
  const heard = [near, far].map(hear);
  const acknowledged = [];
  let writing = true;
  const writers = [near, near, far, far].map(async (node, writer) => {
    for (let n = 0; writing; n++) {
      const subject = `${writer}.${n}`;
      await signal(node, subject).then(() => acknowledged.push(`${subject}.0`), () => {});
    }
  });
  for (let round = 0; round < 6; round++) {
    const target = acknowledged.length + 50;
    await until(() => acknowledged.length > target, "more writes");
    if (round % 2) network.mend();
    else network.cut();
  }
  writing = false;
  await Promise.all(writers);
  await signal(near, "large", 4500);
  await until(() => heard[1].at(-1) === "large.4499", "the last change");
  const logged = (await query(pair.url, "SELECT change::json FROM changes ORDER BY seq"))
    .filter(({ change }) => change.repo === "test").map(({ change }) => change.subject);
  assert.deepEqual(heard, [logged, logged]);
  assert.deepEqual(acknowledged.filter((subject) => !logged.includes(subject)), []);
});

postgresTest("a write is checked against what another node has only just declared", async () => {
  await using pair = await startPair();
  const { near, far } = pair;
  await far.add("products", "/warm", "T");
  const [locked, release] = [Promise.withResolvers(), Promise.withResolvers()];
  const declared = near.currant.content.transact(SYSTEM_PRINCIPAL, PRODUCTS, async (branch) => {
    await branch.putWorkspace("products", { allowed_node_types: ["Other"] });
    locked.resolve();
    await release.promise;
  });
  await locked.promise;
  const created = far.request("POST", far.nodeUrl("products", "/late"), { node_type: "T" });
  const waiting = `SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event = 'advisory'`;
  await until(async () => (await query(pair.url, waiting)).length > 0, "the second writer");
  release.resolve();
  await declared;
  assertRefused(await created, 400, "VALIDATION_FAILED", /does not allow/);
});

for (const fault of ["cut", "stall"]) {
  postgresTest(`after a network ${fault}, a node stops trusting cached rights`, async () => {
    await using pair = await startPair();
    const { near, far, network } = pair;
    const key = await near.userWith("ann", READ_ALL);
    const list = () => far.rpc("data", "tools/list", {}, key);
    await until(async () => (await list()).status === 200, "the key to work");
    network[fault]();
    const lostAt = performance.now();
    await near.ok(
      "DELETE",
      `/api/keys/${REPO}/${(await near.ok("GET", `/api/keys/${REPO}`))[0].id}`,
    );
    await until(async () => {
      const sentAt = performance.now();
      const { status } = await list();
      assert.ok(status === 503 || sentAt - lostAt < 1000, `${status} a second after the loss`);
      return status === 503;
    }, "a refusal");
    assert.equal(await readiness(far), 503);
    network.mend();
    await until(async () => await readiness(far) === 200, "readiness");
    assert.equal((await list()).status, 401);
  });
}

postgresTest("a node that the trimmed log has left behind looks at everything again", async () => {
  await using pair = await startPair();
  const { near, far, network } = pair;
  await near.item("/mug");
  const [ann, bob] = [await near.userWith("ann", READ_ALL), await near.userWith("bob", READ_ALL)];
  await near.server("live", { data: { workspaces: ["products"], resources: true } });
  await signal(far, "caught up");
  const wanted = { resourceSubscriptions: ["raisin://products/mug"] };
  await using revoked = await listen(far.url + far.mcpPath("live"), ann, wanted);
  await using kept = await listen(far.url + far.mcpPath("live"), bob, wanted);

  network.cut();
  await near.ok("DELETE", near.nodeUrl(ACCESS, "/users/ann"));
  await near.patch("products", "/mug", { price: 2 });
  await near.server("added");
  await near.ok("POST", `/api/mcp-connections/${REPO}`, {
    slug: "remote",
    title: "Remote",
    url: "https://remote.invalid/mcp",
    enabled: false,
  });
  await signal(near, "filler", 10_001);
  await near.currant.content.indexer.catchUp();
  network.mend();

  await until(() => revoked.ended, "the revoked stream to end");
  await kept.heard("resources/updated");
  assert.equal((await far.rpc("live", "tools/list", {}, ann)).status, 401);
  assert.equal((await far.rpc("added", "tools/list")).status, 200);
  await until(async () => (await far.ok("GET", "/api/actors?kind=connection")).actors.length === 1);
});

postgresTest("a commit whose reply is lost is reported as uncertain, and still heard", async () => {
  await using pair = await startPair();
  const { far, network } = pair;
  const heard = hear(far);
  await far.currant.content.indexer.catchUp();
  network.loseNextCommitReply();
  await assert.rejects(signal(far, "lost"), {
    message: /may or may not have been saved/,
    details: { outcome: "unknown" },
  });
  await signal(far, "next");
  assert.deepEqual(heard, ["lost.0", "next.0"]);
});

postgresTest("a frozen writer loses the lock, and a slow one keeps it", async () => {
  await using frozenPair = await startPair();
  await using slowPair = await startPair();
  const release = Promise.withResolvers();
  const [slow, frozen] = [slowPair, frozenPair].map(({ far }) => {
    const locked = Promise.withResolvers();
    const written = far.currant.content.edit(SYSTEM_PRINCIPAL, PRODUCTS, async (editor) => {
      await editor.create("/", { name: "held", node_type: "T" });
      locked.resolve();
      await release.promise;
    });
    return { locked: locked.promise, written };
  });
  await Promise.all([slow.locked, frozen.locked]);
  const heldSince = performance.now();
  frozenPair.network.stall();
  await frozenPair.near.item("/free");
  assert.ok(performance.now() - heldSince < 9000);
  await until(() => performance.now() - heldSince > 6000, "the slow write to outlast the limit");
  frozenPair.network.mend();
  release.resolve();
  await Promise.all([slow.written, assert.rejects(frozen.written, { code: "STORE_UNAVAILABLE" })]);
  assert.deepEqual([await frozenPair.near.paths(), await slowPair.near.paths()], [["/free"], [
    "/held",
  ]]);
});

postgresTest("either node finds what the other wrote, and it is embedded once", async () => {
  await using endpoint = startEmbeddings();
  await using pair = await startPair({ embeddings: endpoint.settings });
  const { near, far } = pair;
  await signal(far, "caught up");
  const best = async (node, query, mode) =>
    (await node.call("data", "search_nodes", { query, mode })).hits[0]?.path;
  for (const node of [near, far]) await best(node, "brew", "vector");
  // Slow enough that a node which did not hold back would ask as well.
  endpoint.intercept = () => new Promise((resolve) => setTimeout(resolve, 200));
  await near.item("/a", { title: "Teapot" });
  await until(async () => (await query(pair.url, "SELECT FROM embedded_nodes")).length === 1);
  assert.deepEqual([await best(far, "teapot", "fulltext"), await best(far, "brew", "vector")], [
    "/a",
    "/a",
  ]);
  assert.deepEqual(endpoint.texts().filter((text) => text === "Teapot"), ["Teapot"]);
});
