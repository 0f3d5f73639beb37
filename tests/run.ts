/**
 * Runs the tests under the paths in the arguments, or all of them. Those that depend on the store
 * then run again on PostgreSQL. Any other argument goes to `deno test`.
 */
import { existsSync } from "node:fs";
import { relative } from "node:path";
import { INITDB, startPostgres } from "./support/services.ts";

const PATHS_ON_BOTH_DATABASES = [
  "tests/access",
  "tests/audit",
  "tests/cli/client-files/gateway.test.ts",
  "tests/connections/caller-sessions.test.ts",
  "tests/connections/oauth/lost-registration.test.ts",
  "tests/connections/oauth/providers.test.ts",
  "tests/connections/personal-accounts.test.ts",
  "tests/connections/pinning.test.ts",
  "tests/connections/sealed-urls.test.ts",
  "tests/connections/stdio/connections.test.ts",
  "tests/connections/write-rules.test.ts",
  "tests/content",
  "tests/functions/transactions",
  "tests/http",
  "tests/mcp",
  "tests/oauth",
  "tests/packages/sync.test.ts",
  "tests/store/concurrent-writes.test.ts",
  "tests/store/write-queue.test.ts",
  "tests/system/fuzz",
  "tests/tools/client-arguments.test.ts",
  "tests/tools/data-tools.test.ts",
  "tests/tools/function-tools.test.ts",
  "tests/tools/pipeline.test.ts",
];

function isWithin(path, directory) {
  return `${path}/`.startsWith(`${directory}/`);
}

const { requested = ["tests"], flags = [] } = Object.groupBy(
  Deno.args,
  (argument, index) =>
    argument.startsWith("-") || (Deno.args[index - 1]?.startsWith("-") && !existsSync(argument))
      ? "flags"
      : "requested",
);
const paths = requested.map((path) => relative(".", path));
const postgresPaths = paths.flatMap((path) =>
  PATHS_ON_BOTH_DATABASES.some((directory) => isWithin(path, directory))
    ? path
    : PATHS_ON_BOTH_DATABASES.filter((candidate) => isWithin(candidate, path))
);

async function runTests(testPaths, env) {
  const { success } = await new Deno.Command(Deno.execPath(), {
    args: ["test", "-A", "--lock=deno.lock", "--no-check", "--parallel", ...testPaths, ...flags],
    env,
  }).spawn().status;
  if (!success) Deno.exitCode = 1;
}

// Disposal does not run when a signal ends the process.
for (const signal of ["SIGINT", "SIGTERM"]) Deno.addSignalListener(signal, () => Deno.exit(1));

const postgres = INITDB && await startPostgres();
if (postgres) addEventListener("unload", postgres.abandon);
const server = postgres ? { CURRANT_TEST_POSTGRES: postgres.url } : {};

await runTests(paths, { ...server, CURRANT_TEST_STORE: "sqlite" });
if (postgresPaths.length > 0 && postgres) {
  console.log(`Again on PostgreSQL: ${postgresPaths.join(" ")}\n`);
  await runTests(postgresPaths, { ...server, CURRANT_TEST_STORE: "postgres" });
} else if (postgresPaths.length > 0) {
  console.log(
    `Skipped on PostgreSQL, as none with pgvector is on PATH: ${postgresPaths.join(" ")}`,
  );
}
Deno.exit();
