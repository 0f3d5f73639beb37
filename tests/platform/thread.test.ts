import assert from "node:assert/strict";
import { Thread } from "../../src/platform/thread.ts";

Deno.test("a question that cannot be sent fails, and the next one is answered", async () => {
  const thread = new Thread(new URL("../../src/functions/schema-thread.ts", import.meta.url));
  const ask = (value) => thread.ask({ text: '{"type":"string"}', value });
  try {
    await assert.rejects(ask(() => {}), /could not be cloned/);
    assert.match(await ask(1), /Expected "string"/);
  } finally {
    thread.stop("The test is over.");
  }
});
