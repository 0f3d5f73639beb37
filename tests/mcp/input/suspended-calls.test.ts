import assert from "node:assert/strict";
import { until } from "../../support/currant.ts";
import { ON_POSTGRES } from "../../support/databases.ts";
import {
  ACCEPTED,
  callRound,
  createRetry,
  fetchRound,
  FORM,
  parseResponses,
  readMessages,
  startAskingGateway,
} from "../../support/input.ts";

const ASK = { name: "older__ask", arguments: { rounds: [{ form: FORM }] } };

Deno.test("a 2025 remote's requests to a 2026 client", async (t) => {
  await using gateway = await startAskingGateway();
  const { app, url, ann, bob, remotes: { older: remote } } = gateway;

  await t.step("the requestState works once, for the same caller and call", async () => {
    const retry = createRetry(ASK, (await callRound(url, ann, ASK)).result);
    for (
      const [token, change] of [[bob], [ann, { name: "older__hang" }], [ann, { arguments: {} }]]
    ) {
      assert.match(
        (await callRound(url, token, { ...retry, ...change })).error.message,
        /another call/,
      );
    }
    assert.deepEqual(parseResponses((await callRound(url, ann, retry)).result), [{
      form: ACCEPTED,
    }]);
    assert.match((await callRound(url, ann, retry)).error.message, /used before/);
    assert.equal(remote.received("tools/call").length, 1);
  });

  await t.step("a request that the retry leaves out is sent again", async () => {
    const { result: first } = await callRound(url, ann, ASK);
    const { result: second } = await callRound(url, ann, {
      ...ASK,
      requestState: first.requestState,
    });
    assert.deepEqual(second.inputRequests, first.inputRequests);
    assert.match((await callRound(url, ann, createRetry(ASK, first))).error.message, /used before/);
    const { result } = await callRound(url, ann, createRetry(ASK, second));
    assert.deepEqual(parseResponses(result), [{ form: ACCEPTED }]);
  });

  await t.step("progress goes to the retry, with its token", async () => {
    const { result } = await callRound(url, ann, { ...ASK, _meta: { progressToken: "first" } });
    const retry = { ...createRetry(ASK, result), _meta: { progressToken: "second" } };
    const [{ params }] = await readMessages(await fetchRound(url, ann, retry));
    assert.deepEqual(params, { progressToken: "second", progress: 1 });
  });

  await t.step("a result that precedes the retry is kept for it", async () => {
    const params = { ...ASK, arguments: { ...ASK.arguments, timeout: 200 } };
    const countCalls = async () =>
      (await app.ok("GET", "/api/audit/shop?kind=proxy")).entries.length;
    const callCount = await countCalls();
    const { result: first } = await callRound(url, ann, params);
    await until(async () => await countCalls() > callCount);
    const { result } = await callRound(url, ann, createRetry(params, first));
    assert.match(parseResponses(result)[0].form.error, /timed out/);
  });

  await t.step("disconnecting from the retry cancels the call", async () => {
    const params = { ...ASK, name: "older__hang" };
    const retry = createRetry(params, (await callRound(url, ann, params)).result);
    const controller = new AbortController();
    const reply = fetchRound(url, ann, retry, { signal: controller.signal }).then(readMessages);
    await until(() => remote.hangingCount === 1);
    controller.abort();
    await assert.rejects(reply);
    await until(() => remote.hangingCount === 0);
  });

  await t.step("shutdown cancels a suspended call, and its retry says so", async () => {
    const retry = createRetry(ASK, (await callRound(url, ann, ASK)).result);
    remote.requests.length = 0;
    await app.restart();
    await until(() => remote.received("notifications/cancelled").length === 1);
    // On PostgreSQL the retry waits for the instance timeout, which the cluster test covers.
    if (ON_POSTGRES) return;
    assert.match((await callRound(url, ann, retry)).error.message, /server restarted/);
  });
});
