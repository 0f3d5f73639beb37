import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../../support/currant.ts";
import { buildFixtureArgv, withStdio } from "../../../support/stdio.ts";
import { times } from "../harness/moves.ts";
import { SECOND } from "../harness/trial.ts";

/** A trial with the fixture server as a command. Its `prepared` value is the connection. */
const withFixture = (command = {}) => ({
  settings: () => ({ commands: { fixture: { run: buildFixtureArgv(), ...command } } }),
  prepare: (shop) => shop.once("fixture", () => withStdio(shop).serveStdio("fixture")),
  writes: true,
});

export default {
  "A line of a process's output": [{
    ...{ limit: "8 MiB", margin: 200, past: /^protocol_error.*8388608 bytes/, megabytes: 200 },
    ...withFixture(),
    attempt: async (_, bytes, fixture) => (await fixture.call("large", { bytes })).error,
  }],
  "Processes on a node": [{
    ...{ limit: "32", seconds: 60, ...withFixture() },
    async measure(shop, count, fixture) {
      for (const id of times(count, (index) => `user${index}`)) {
        await fixture.call("count", {}, await shop.user(id));
      }
      return { reached: (await shop.listProcesses("state=running")).length };
    },
  }],
  "The wait for a process": [{
    ...{ limit: "10 s", margin: 2 * SECOND, past: /^transient_error.*max_processes/, waits: true },
    ...withFixture({ max_processes: 1 }),
    async attempt(shop, ms, fixture) {
      const [holder, waiter] = [await shop.user(`holder${ms}`), await shop.user(`waiter${ms}`)];
      const held = fixture.call("hold", {}, holder);
      await shop.waitForProcess(`holder${ms}`, "running.busy");
      const released = sleep(ms).then(() => fixture.call("release", {}, holder));
      const [{ error }] = await Promise.all([fixture.call("count", {}, waiter), held, released]);
      return error;
    },
  }],
  "The tail of a process's error output": [{
    ...{ limit: "16 KiB", margin: 100, ...withFixture() },
    async measure(shop, bytes, fixture) {
      const key = await shop.user("ann");
      await fixture.call("log", { text: "123456789\n".repeat(bytes / 5) }, key);
      const read = async () => (await shop.waitForProcess("ann", "running.idle")).stderr.length;
      return { reached: await until(read) };
    },
  }],
};
