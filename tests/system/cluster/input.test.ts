import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { startNodes } from "../../support/cluster.ts";
import { until } from "../../support/currant.ts";
import { query } from "../../support/databases.ts";
import {
  ACCEPTED,
  addAskingTools,
  callRound,
  createRetry,
  fetchRound,
  FORM,
  openSession,
  parseResponses,
  readMessages,
} from "../../support/input.ts";
import { postgresTest } from "../../support/services.ts";

const ONE_FORM = { rounds: [{ form: FORM }] };

postgresTest("input requests on a cluster", async (t) => {
  await using nodes = await startNodes(3);
  await using hub = await addAskingTools(nodes[0]);
  const remote = hub.remotes.older;
  const [ann, bob] = [await nodes[0].user("ann"), await nodes[0].user("bob")];
  const urls = nodes.map((node) => node.url + node.mcpPath("hub"));
  for (const node of nodes) {
    await until(async () => (await node.rpc("hub", "ping", {}, bob)).status === 200);
  }
  const listMessages = () => query(nodes.url, "SELECT payload FROM instance_messages");

  await t.step("a 2025 client's response may arrive at any instance", async () => {
    const session = await openSession(urls[0], ann);
    for (const name of ["older__ask", "modern__ask", "ask"]) {
      const { request: { id }, waitForResult } = await session.startCall(name, ONE_FORM);
      await session.send({ id, result: { action: "decline" } }, { url: urls[1], token: bob });
      await session.send({ id, result: ACCEPTED }, { url: urls[1] });
      assert.deepEqual(parseResponses(await waitForResult()), [{ form: ACCEPTED }]);
    }
  });

  await t.step("a session's log level applies on every instance", async () => {
    const session = await openSession(urls[0], ann);
    const countMessages = async () =>
      (await session.call("older__log", { levels: ["debug"] })).length - 1;
    assert.equal(await countMessages(), 0);
    await session.send({ id: 1, method: "logging/setLevel", params: { level: "debug" } }, {
      url: urls[1],
    });
    await until(async () => await countMessages() === 1);
  });

  await t.step("each retry of a 2026 client may arrive at any instance, once", async () => {
    remote.requests.length = 0;
    const rounds = [{ form: FORM }, { form: FORM }];
    const params = { name: "older__ask", arguments: { rounds }, _meta: { progressToken: "p" } };
    const { result: first } = await callRound(urls[0], ann, params);
    const replies = await Promise.all(
      urls.slice(1).map((url) => callRound(url, ann, createRetry(params, first))),
    );
    assert.match(replies.find(({ error }) => error).error.message, /used before/);
    const long = { action: "accept", content: { name: "é".repeat(100_000) } };
    const retry = createRetry(params, replies.find(({ result }) => result).result, long);
    const [progress, { result }] = await readMessages(await fetchRound(urls[2], ann, retry));
    assert.deepEqual(progress.params, { progressToken: "p", progress: 2 });
    assert.deepEqual(parseResponses(result), [{ form: ACCEPTED }, { form: long }]);
    assert.equal(remote.received("tools/call").length, 1);
    assert.deepEqual(await listMessages(), []);
  });

  await t.step(
    "a retry outlasts the instance timeout, unless the instance has stopped",
    async () => {
      const params = { name: "older__hang", arguments: ONE_FORM };
      const createNewRetry = async (url) =>
        createRetry(params, (await callRound(url, ann, params)).result);
      const orphanRetry = await createNewRetry(urls[2]);
      await nodes[2].restart();
      const controller = new AbortController();
      const hangingCount = remote.hangingCount;
      const live = fetchRound(urls[1], ann, await createNewRetry(urls[0]), {
        signal: controller.signal,
      })
        .then(readMessages);
      await until(() => remote.hangingCount === hangingCount + 1);

      const orphan = callRound(urls[1], ann, orphanRetry);
      const [{ payload }] = await until(async () =>
        (await listMessages()).length > 0 && listMessages()
      );
      assert.doesNotMatch(payload + Buffer.from(payload.split(".")[1], "base64url"), /"Ann"/);
      assert.match(
        (await orphan).result.content[0].text,
        /instance that ran this call has stopped/,
      );

      await query(nodes.url, "UPDATE instance_messages SET expires_at = 0");
      controller.abort();
      await assert.rejects(live);
      await until(() => remote.hangingCount === hangingCount);
      await until(async () => (await listMessages()).every((row) => row.payload !== payload));
    },
  );
});
