import assert from "node:assert/strict";
import { fetchRound, openSession, readMessages, startAskingGateway } from "../support/input.ts";

const LEVELS = { levels: ["debug", "info", "error", "emergency"] };

const getLevels = (messages) => messages.slice(0, -1).map(({ params }) => params.level);

Deno.test("a remote's log messages", async (t) => {
  await using gateway = await startAskingGateway();
  const { app, url, ann, bob } = gateway;
  const setLevel = (session, level, overrides) =>
    session.send({ id: "set", method: "logging/setLevel", params: { level } }, overrides);

  for (const name of ["older__log", "modern__log"]) {
    await t.step(`${name} follows the level of a 2025 session`, async () => {
      const session = await openSession(url, ann);
      assert.deepEqual(session.serverCapabilities.logging, {});
      assert.deepEqual(getLevels(await session.call(name, LEVELS)), LEVELS.levels.slice(1));
      assert.deepEqual((await setLevel(session, "debug"))[0].result, {});
      await setLevel(session, "emergency", { token: bob });
      assert.deepEqual(getLevels(await session.call(name, LEVELS)), LEVELS.levels);
      assert.match(
        (await setLevel(session, "loud"))[0].error.message,
        /params.level must be one of/,
      );
    });

    await t.step(`${name} follows the level of a 2026 request`, async () => {
      const call = async (level) => {
        const _meta = { "io.modelcontextprotocol/logLevel": level };
        return readMessages(await fetchRound(url, ann, { name, arguments: LEVELS, _meta }));
      };
      assert.deepEqual(getLevels(await call("error")), ["error", "emergency"]);
      assert.deepEqual(getLevels(await call(undefined)), []);
      assert.equal((await call("loud"))[0].error.code, -32602);
    });
  }

  await t.step("a session's level outlives a restart", async () => {
    const session = await openSession(url, ann);
    await setLevel(session, "emergency");
    await app.restart();
    assert.deepEqual(getLevels(await session.call("older__log", LEVELS)), ["emergency"]);
  });
});
