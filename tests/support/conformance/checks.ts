import assert from "node:assert/strict";
import { join } from "node:path";
import { folderOf } from "../packages.ts";

/**
 * Runs the official runner, and gives each check that it made, with the name of its scenario.
 * `onOutput` gets all that the runner has printed so far, whenever there is more.
 */
export async function runChecks(args, onOutput = () => {}) {
  using results = folderOf();
  await using runner = new Deno.Command(Deno.execPath(), {
    args: [
      "run",
      "-A",
      "--lock=../../../deno.lock",
      "runner.js",
      ...args,
      "--output-dir",
      results.path,
    ],
    cwd: import.meta.dirname,
    env: { NO_COLOR: "1" },
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const complaints = runner.stderr.text();
  let output = "";
  for await (const text of runner.stdout.pipeThrough(new TextDecoderStream())) {
    await onOutput(output += text);
  }
  await runner.status;
  output += await complaints;

  const checks = [...Deno.readDirSync(results.path)].flatMap(({ name }) => {
    const scenario = name.replace(/^(server|authorization)-|-\d{4}-\d\d-\d\dT.*$/g, "");
    const saved = Deno.readTextFileSync(join(results.path, name, "checks.json"));
    return JSON.parse(saved).map((check) => ({ scenario, ...check }));
  });
  assert.ok(checks.length > 0, output);
  return checks;
}

export const isFault = ({ status }) => status === "FAILURE" || status === "WARNING";
