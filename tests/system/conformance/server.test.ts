import assert from "node:assert/strict";
import { isFault, runChecks } from "../../support/conformance/checks.ts";
import { LEFT_OUT } from "../../support/conformance/expected-failures.ts";
import { fixturePackage } from "../../support/conformance/fixture.ts";
import { startFixtureRemote } from "../../support/conformance/remote.ts";
import { startGateway } from "../../support/connections.ts";
import { startCurrant } from "../../support/currant.ts";
import { install } from "../../support/packages.ts";

/** The runner also runs scenarios that no revision requires. All but those of tasks must pass. */
const SCENARIOS_RUN = { "2026-07-28": 40, "2025-11-25": 33 };
const isOfTasks = ({ scenario }) => scenario.startsWith("tasks-");

/** It gives a tool call half a second, which a machine that is busy with other tests can miss. */
const TIMED = "server-stateless";
const TIMED_ATTEMPTS = 3;

const nameOf = ({ scenario, id }) => scenario === id ? id : `${scenario}:${id}`;

async function checksOf(url, revision) {
  const run = (...args) => runChecks(["server", "--url", url, ...args]);
  const isTimed = ({ scenario }) => scenario === TIMED;
  const all = (await run("--requirements", revision)).filter((check) => !isOfTasks(check));
  let timed = all.filter(isTimed);
  for (let attempt = 1; attempt < TIMED_ATTEMPTS && timed.some(isFault); attempt++) {
    timed = await run("--scenario", TIMED, "--spec-version", revision);
  }
  return [...all.filter((check) => !isTimed(check)), ...timed];
}

async function assertConformant(url, revision, expectedFailures = []) {
  const checks = await checksOf(url, revision);
  assert.equal(new Set(checks.map(({ scenario }) => scenario)).size, SCENARIOS_RUN[revision]);
  const reasonFor = ({ errorMessage }) =>
    expectedFailures.find(({ says }) => says.test(errorMessage))?.reason ?? errorMessage;
  assert.deepEqual(
    checks.filter(isFault).map((check) => `${nameOf(check)}: ${reasonFor(check)}`).sort(),
    expectedFailures.flatMap(({ reason, [revision]: names = [] }) =>
      names.map((name) => `${name}: ${reason}`)
    ).sort(),
  );
}

const REVISIONS = Object.keys(SCENARIOS_RUN);

Deno.test("a package of functions fails only the scenarios that need a remote's features", async (t) => {
  await using currant = await startCurrant();
  await install(currant, await fixturePackage());
  const url = currant.url + currant.mcpPath("fixture");
  for (const revision of REVISIONS) {
    await t.step(revision, () => assertConformant(url, revision, LEFT_OUT));
  }
});

// The 2026-07-28 scenarios name the keys of input requests, which a 2025 remote does not send.
for (const [era, revisions] of [["modern", REVISIONS], ["older", ["2025-11-25"]]]) {
  Deno.test(`every server scenario passes through a connection to the ${era} remote`, async (t) => {
    await using remote = startFixtureRemote(era);
    await using gateway = await startGateway();
    const settings = { refresh_policy: { notifications: true } };
    await (await gateway.connect("fixture", remote, settings)).reaches({ listening: "listening" });
    const entry = { slug: "fixture", prompts: true, resources: true, prefix: false };
    const url = await gateway.server("fixture", { public: true, connections: [entry] });
    for (const revision of revisions) await t.step(revision, () => assertConformant(url, revision));
  });
}
