import assert from "node:assert/strict";

const FILE_COUNT = 100;
const STRING_LENGTH = 10_000;

Deno.test("the double-quoted strings of parsed files take heap in proportion to their length", async () => {
  const script = `
    import { readYaml } from "${import.meta.resolve("../../src/packages/yaml-file.ts")}";
    const bytes = new TextEncoder().encode(JSON.stringify({ text: "a".repeat(${STRING_LENGTH}) }));
    const getLiveBytes = () => (gc(), Deno.memoryUsage().heapUsed);
    const baseline = getLiveBytes();
    const files = Array.from({ length: ${FILE_COUNT} }, () => readYaml("a.yaml", bytes, []));
    console.log(JSON.stringify([getLiveBytes() - baseline, files.at(-1).value.text.length]));
  `;
  const { stdout } = await new Deno.Command(Deno.execPath(), {
    args: ["eval", "--v8-flags=--expose-gc", script],
    stderr: "inherit",
  }).output();
  const [retainedBytes, length] = JSON.parse(new TextDecoder().decode(stdout));
  assert.equal(length, STRING_LENGTH);
  assert.ok(retainedBytes < 6 * FILE_COUNT * STRING_LENGTH, `${retainedBytes} bytes are retained.`);
});
