import assert from "node:assert/strict";
import { createGatewayProject } from "../../support/client-files.ts";
import { CONNECTIONS } from "../../support/connections.ts";
import { until } from "../../support/currant.ts";
import { findProcessIds, findProgram, testsNeeding } from "../../support/programs.ts";
import { buildFixtureArgv } from "../../support/stdio.ts";

const SECRET = "key-that-must-not-show";
const sandboxTest = testsNeeding(findProgram("bwrap"), "bwrap", "apt-get install bubblewrap");

function createEntry(marker, env) {
  const [command, ...args] = buildFixtureArgv(marker);
  return { command, args, env };
}

Deno.test("--watch restarts a changed command, and leaves the others running", async () => {
  await using project = await createGatewayProject();
  const [kept, removedMarker] = [createEntry("kept"), crypto.randomUUID()];
  const changed = createEntry("changed", { MODE: "ab" });
  project.writeEntries({ kept, changed, removed: createEntry(removedMarker) });
  await using app = await project.serve(["--mcp-config", project.file, "--watch"]);
  const call = (name, args = {}) => app.call("gateway", name, args);
  for (const slug of ["kept", "changed", "removed"]) await call(`${slug}__count`);

  const summary = await app.editEntries({
    kept,
    changed: { ...changed, env: { MODE: "cd" } },
    added: createEntry("added"),
    absent: { command: "no-such-program" },
  });
  assert.match(summary, /absent +failed .*no-such-program.*config_error/);
  const counts = ["kept", "changed", "added"].map((slug) => call(`${slug}__count`));
  assert.deepEqual((await Promise.all(counts)).map(({ count }) => count), [2, 1, 1]);
  assert.deepEqual(await call("changed__reverse-variable", { name: "MODE" }), { value: "dc" });
  await until(() => findProcessIds(removedMarker).length === 0, "the removed process to end");
});

sandboxTest("a command's secret reaches only its own process", async () => {
  await using project = await createGatewayProject();
  project.writeEntries({ own: createEntry("own", { KEY: SECRET }), other: createEntry("other") });
  await using app = await project.serve();
  const call = (name, args = {}) => app.call("gateway", name, args);
  const { value } = await call("own__reverse-variable", { name: "KEY" });
  assert.equal([...value].reverse().join(""), SECRET);
  const observed = [
    await call("own__log-environment"),
    await call("own__describe"),
    await call("other__describe"),
    await call("other__read", { path: project.file }),
    await app.ok("GET", CONNECTIONS),
    await app.ok("GET", app.nodeUrl("raisin:system", "/mcp-connections/")),
    app.output(),
  ];
  assert.ok(!JSON.stringify(observed).includes(SECRET));
});
