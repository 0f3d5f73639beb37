import assert from "node:assert/strict";
import { spawnCli } from "../support/process.ts";

const machines = (...words) => spawnCli(["machines", ...words]).ended;

Deno.test("machines prints every chart, or the one that is named, in each format", async () => {
  assert.equal((await machines()).stdout.match(/^```mermaid\nstateDiagram-v2$/gm).length, 5);
  assert.deepEqual(
    JSON.parse((await machines("--format", "json")).stdout).map(({ name }) => name),
    ["supervisor", "connection", "listen-stream", "account", "process"],
  );
  const { stdout } = await machines("--format", "SVG", "listen-stream");
  assert.match(stdout, /^<svg .*prefers-color-scheme.*data-state="degraded".*<\/svg>\n$/s);
});

Deno.test("machines lists the choices when a name or format is wrong or missing", async () => {
  for (
    const [words, message] of [
      [["conection"], /Unknown machine "conection".*connection/],
      [["--format", "png"], /Unknown format "png".*mermaid, json, svg/],
      [["--format", "svg"], /Name one of supervisor/],
    ]
  ) {
    const { code, stderr } = await machines(...words);
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});
