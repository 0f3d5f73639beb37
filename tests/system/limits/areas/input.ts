import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN_TOKEN, until } from "../../../support/currant.ts";
import {
  ACCEPTED,
  addAskingTools,
  callRound,
  createRetry,
  FORM,
  openSession,
} from "../../../support/input.ts";
import { tally, times } from "../harness/moves.ts";
import { SECOND } from "../harness/trial.ts";

const prepare = (shop) => shop.once("hub", async () => shop.own(await addAskingTools(shop)).url);

const getErrorText = ({ result, error }) =>
  error?.message ?? (result.isError ? result.content[0].text : undefined);

export default {
  "Input requests in one round": [{
    limit: "32",
    past: /33 inputRequests/,
    prepare,
    async attempt(_, n, url) {
      const rounds = [Object.fromEntries(times(n, (index) => [index, FORM]))];
      return getErrorText(
        await callRound(url, ADMIN_TOKEN, { name: "modern__ask", arguments: { rounds } }),
      );
    },
  }],
  "Rounds that Currant runs for a 2025-era client": [{
    limit: "10",
    past: /after 10 rounds/,
    prepare,
    async attempt(_, n, url) {
      const session = await openSession(url, ADMIN_TOKEN);
      const { stream } = await session.startCall("modern__ask", {
        rounds: times(n, () => ({ form: FORM })),
      });
      for (let index = 0;; index++) {
        const message = await until(() => stream.events[index]);
        if (!message.method) return getErrorText(message);
        await session.send({ id: message.id, result: ACCEPTED });
      }
    },
  }],
  "Waits for one caller's input": [{
    limit: "100",
    past: /100 requests already wait/,
    slow: true,
    prepare,
    async measure(_, n, url) {
      const params = { name: "older__ask", arguments: { rounds: [{ form: FORM }] } };
      const errors = [];
      while (errors.length < n) {
        errors.push((await callRound(url, ADMIN_TOKEN, params)).result.content?.[0].text);
      }
      return tally(errors);
    },
  }, {
    limit: "10 minutes",
    margin: 5 * SECOND,
    past: /the call timed out/,
    waits: true,
    prepare,
    async attempt(_, n, url) {
      const params = {
        name: "older__ask",
        arguments: { rounds: [{ form: FORM }], timeout: 2 * n },
      };
      const { result } = await callRound(url, ADMIN_TOKEN, params);
      await sleep(n);
      return getErrorText(await callRound(url, ADMIN_TOKEN, createRetry(params, result)));
    },
  }],
  "Log messages of one call": [{
    limit: "100 a second",
    slow: true,
    prepare,
    async measure(_, n, url) {
      const session = await openSession(url, ADMIN_TOKEN);
      const messages = await session.call("older__log", { levels: times(n, () => "info") });
      return { reached: messages.length - 1 };
    },
  }],
  "Stored log levels of 2025-era sessions": [{
    limit: "200,000",
    past: /the oldest is gone/,
    slow: true,
    async prepare(shop, n) {
      shop.sql(
        `WITH RECURSIVE numbers (key) AS (SELECT 1 UNION ALL SELECT key + 1 FROM numbers LIMIT ?)
         INSERT INTO log_levels SELECT key, key, 'info' FROM numbers`,
        n - 1,
      );
      return await openSession(shop.endpoint, ADMIN_TOKEN);
    },
    async measure(shop, _, session) {
      await session.send({ id: 1, method: "logging/setLevel", params: { level: "debug" } });
      const [reached, oldestKey] = shop.sql("SELECT count(*), min(key) FROM log_levels");
      return { reached, refusal: oldestKey === 1 ? undefined : "the oldest is gone" };
    },
  }],
};
