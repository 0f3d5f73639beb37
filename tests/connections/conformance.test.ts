import assert from "node:assert/strict";
import { join } from "node:path";
import { ADMIN_TOKEN, REPO, startCurrant } from "../support/currant.ts";

const SUPPORT = join(import.meta.dirname, "../support/conformance");

/** Gives the runner's verdicts on the scenarios that `revision` requires. */
async function runScenarios(revision) {
  await using currant = await startCurrant({
    mcp_client: {
      allow_private_addresses: true,
      allowed_hosts: ["localhost", "127.0.0.1"],
      // One scenario expects this id. Nobody fetches it.
      client_metadata_url: "https://conformance-test.local/client-metadata.json",
    },
  });
  const loopbackOnly = "--allow-net=localhost,127.0.0.1";
  const driver =
    `"${Deno.execPath()}" run --no-config --allow-env ${loopbackOnly} client-driver.js`;
  const { stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: [
      ...[
        "run",
        "-A",
        "--lock=../../../deno.lock",
        "runner.js",
        "client",
        "--requirements",
        revision,
      ],
      ...["--command", `${driver} ${currant.url} ${ADMIN_TOKEN} ${REPO}`],
      ...["--timeout", "80000", "--verbose"],
    ],
    cwd: SUPPORT,
    env: { NO_COLOR: "1" },
  }).output();
  const [summary, log] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));

  // A tick means no failure and no warning. The runner lists the unscored ones again, by reason.
  const unscored = new Set(summary.matchAll(/^ +[✓✗] (\S+) \(/gm).map(([, name]) => name));
  const named = (pattern) => [...summary.matchAll(pattern)].map(([, name]) => name);
  const passed = named(/^✓ (\S+): [1-9]\d* passed/gm);
  for (const name of ["auth/client-credentials-basic", "json-schema-2020-12-preservation"]) {
    assert.ok(passed.includes(name), summary + log);
  }
  const isScored = (name) => !unscored.has(name);
  const failed = named(/^✗ (\S+): /gm).filter(isScored);
  return { verdicts: { passed: passed.filter(isScored).length, failed }, report: summary + log };
}

for (const [revision, passed] of [["2026-07-28", 32], ["2025-11-25", 18]]) {
  Deno.test(`connections pass the client scenarios that revision ${revision} requires`, async () => {
    const { verdicts, report } = await runScenarios(revision);
    assert.deepEqual(verdicts, { passed, failed: [] }, report);
  });
}
