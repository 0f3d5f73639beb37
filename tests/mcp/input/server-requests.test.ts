import assert from "node:assert/strict";
import { until } from "../../support/currant.ts";
import {
  ACCEPTED,
  CAPABILITIES,
  createForm,
  FORM,
  openSession,
  parseResponses,
  ROOTS,
  SAMPLING,
  startAskingGateway,
} from "../../support/input.ts";

const ONE_FORM = { rounds: [{ form: FORM }] };

Deno.test("input requests to a 2025 client", async (t) => {
  await using gateway = await startAskingGateway();
  const { app, url, ann, bob, remotes } = gateway;
  const session = await openSession(url, ann);

  await t.step("a response counts only from the same caller and session", async () => {
    const { request: { id }, waitForResult } = await session.startCall("older__ask", ONE_FORM);
    const foreign = { id, result: { action: "decline" } };
    await session.send(foreign, { token: bob });
    await (await openSession(url, ann)).send(foreign);
    await session.send({ id, result: ACCEPTED });
    assert.deepEqual(parseResponses(await waitForResult()), [{ form: ACCEPTED }]);
  });

  await t.step("the client's error reaches the remote", async () => {
    const { request: { id }, waitForResult } = await session.startCall("older__ask", ONE_FORM);
    await session.send({ id, error: { code: -1, message: "User rejected" } });
    assert.match(parseResponses(await waitForResult())[0].form.error, /-1: User rejected/);
  });

  await t.step("one failed request of a round withdraws the others", async () => {
    const call = await session.startCall("ask", { rounds: [{ form: FORM, roots: ROOTS }] });
    await session.send({ id: call.request.id, result: "malformed" });
    assert.match((await call.waitForResult()).content[0].text, /no valid result or error/);
    const { id } = call.stream.events.find(({ method }) => method === ROOTS.method);
    assert.deepEqual(call.stream.named("cancelled").map(({ params }) => params.requestId), [id]);
  });

  await t.step("a request that the remote withdraws is cancelled", async () => {
    const { request, stream } = await session.startCall("older__ask", {
      ...ONE_FORM,
      timeout: 200,
    });
    assert.equal((await stream.heard("cancelled"))[0].params.requestId, request.id);
  });

  await t.step("cancelling the call cancels its request", async () => {
    for (const name of ["older__ask", "modern__ask"]) {
      const { id, request, stream, waitForResult } = await session.startCall(name, ONE_FORM);
      await session.send({ method: "notifications/cancelled", params: { requestId: id } });
      assert.equal(await waitForResult(), undefined);
      assert.equal(stream.named("cancelled")[0].params.requestId, request.id);
    }
  });

  await t.step("a disconnect fails the remote's request", async () => {
    const { stream } = await session.startCall("older__ask", ONE_FORM);
    remotes.older.requests.length = 0;
    await stream[Symbol.asyncDispose]();
    await until(() => remotes.older.requests.some(({ message }) => message?.error));
  });

  await t.step("a client without the capability or a stream is not asked", async () => {
    const formOnly = await openSession(url, ann, { capabilities: { elicitation: {} } });
    const page = {
      method: FORM.method,
      params: { mode: "url", message: "Go", url: "https://a.example" },
    };
    for (const name of ["older__ask", "modern__ask", "ask"]) {
      const replies = [
        await formOnly.call(name, { rounds: [{ sample: SAMPLING }] }),
        await formOnly.call(name, { rounds: [{ page }] }),
        await session.call(name, ONE_FORM, { headers: { accept: "application/json" } }),
      ];
      assert.deepEqual(replies.map(({ length }) => length), [1, 1, 1]);
      const texts = replies.map(([{ result }]) => result.content[0].text);
      assert.match(texts[0], /(?=.*capabilit).*sampling/);
      assert.match(texts[1], /(?=.*capabilit).*elicitation/);
      assert.match(texts[2], /accepts no event stream/);
    }
  });

  await t.step("long capabilities keep those for input", async () => {
    const capabilities = { ...CAPABILITIES, experimental: { long: { text: "x".repeat(2000) } } };
    const verbose = await openSession(url, ann, { capabilities });
    const { request: { id }, waitForResult } = await verbose.startCall("ask", ONE_FORM);
    await verbose.send({ id, result: ACCEPTED });
    assert.deepEqual(parseResponses(await waitForResult()), [{ form: ACCEPTED }]);
  });

  await t.step("a URL elicitation is reported complete", async () => {
    const params = { mode: "url", message: "Pay", url: "https://pay.example", elicitationId: "e1" };
    const rounds = [{ pay: { method: FORM.method, params } }];
    for (const name of ["older__ask", "modern__ask"]) {
      const call = await session.startCall(name, { rounds, completedIds: ["other", "e1"] });
      await session.send({ id: call.request.id, result: { action: "accept" } });
      await call.waitForResult();
      assert.deepEqual(
        call.stream.named("elicitation/complete").map(({ params }) => params.elicitationId),
        [call.request.params.elicitationId],
      );
    }
  });

  await t.step("a 2025-06-18 client gets enums in the forms that it has", async () => {
    const options = [{ const: "r", title: "Red" }, { const: "g", title: "Green" }];
    const form = createForm("Colors?", {
      one: { type: "string", oneOf: options },
      many: { type: "array", title: "Mix", items: { anyOf: options }, default: ["g"] },
    }, ["one", "many"]);
    const basic = await openSession(url, ann, { protocolVersion: "2025-06-18" });
    const { request, waitForResult } = await basic.startCall("older__ask", { rounds: [{ form }] });
    assert.deepEqual(request.params.requestedSchema, {
      type: "object",
      properties: {
        one: { type: "string", enum: ["r", "g"], enumNames: ["Red", "Green"] },
        "many[0]": { type: "boolean", title: "Mix: Red", default: false },
        "many[1]": { type: "boolean", title: "Mix: Green", default: true },
      },
      required: ["one"],
    });
    const content = { one: "g", "many[0]": true, "many[1]": false };
    await basic.send({ id: request.id, result: { action: "accept", content } });
    assert.deepEqual(parseResponses(await waitForResult())[0].form.content, {
      one: "g",
      many: ["r"],
    });
  });

  await t.step("a 2025-06-18 client gets one content block in each sampling message", async () => {
    const content = ["a", "b"].map((text) => ({ type: "text", text }));
    const sample = { ...SAMPLING, params: { messages: [{ role: "user", content }], maxTokens: 9 } };
    const basic = await openSession(url, ann, { protocolVersion: "2025-06-18" });
    const { request, stream } = await basic.startCall("ask", { rounds: [{ sample }] });
    await using _ = stream;
    assert.deepEqual(
      request.params.messages,
      content.map((content) => ({ role: "user", content })),
    );
  });

  await t.step("a caller at the rate limit can still answer", async () => {
    const settings = { connections: ["older"], rate_limit: { per_minute: 2 } };
    const limited = await openSession(await app.server("limited", settings), ann);
    const { request: { id }, waitForResult } = await limited.startCall("older__ask", ONE_FORM);
    assert.match((await limited.call("older__ask", ONE_FORM))[0].error.message, /Too many/);
    await limited.send({ id, result: ACCEPTED });
    assert.deepEqual(parseResponses(await waitForResult()), [{ form: ACCEPTED }]);
  });

  await t.step("shutdown does not wait for an answer", async () => {
    const { stream, waitForResult } = await session.startCall("older__ask", ONE_FORM);
    await app.restart();
    assert.match(parseResponses(await waitForResult())[0].form.error, /shutting down/);
    assert.equal(stream.named("cancelled").length, 1);
  });
});
