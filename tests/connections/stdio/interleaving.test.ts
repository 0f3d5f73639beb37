import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import pLimit from "p-limit";
import { connectAnsweringClient, parseResponses } from "../../support/input.ts";
import { startWithFixture } from "../../support/stdio.ts";

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const RUN = [
  ...[Deno.execPath(), "run", "-A", "--quiet", "--config", resolvePath("../../../deno.json")],
  resolvePath("../../support/stdio-asking-server.js"),
];
const CONCURRENCY = 8;

/** Each of two users makes `callCount` calls at once with the other, and every second call asks. */
async function runInterleaved(settings, callCount) {
  await using app = await startWithFixture({ run: RUN });
  await app.serveStdio("fixture", settings);
  return await Promise.all([["ann", "modern"], ["bob", "older"]].map(async ([user, era]) => {
    const questions = [];
    const url = app.url + app.mcpPath("fixture");
    const client = await connectAnsweringClient(era, url, await app.user(user), ({ params }) => {
      const tag = params.message.split(" ").at(-1);
      questions.push(tag);
      return { action: "accept", content: { answer: `${user} on ${tag}` } };
    });
    const call = async (args) =>
      parseResponses(await client.callTool({ name: "fixture__store", arguments: args }));
    const tags = Array.from({ length: callCount }, (_, index) => `${user}-${index}`);
    const results = await pLimit(CONCURRENCY)
      .map(tags, (tag, index) => call({ tag, asks: index % 2 === 0 }));
    const { tags: storedTags } = await call({});
    await client.close();
    return { user, tags, questions, results, storedTags };
  }));
}

Deno.test("two users' 1,000 interleaved calls each share no state and no question", async () => {
  for (const { user, tags, questions, results, storedTags } of await runInterleaved({}, 1000)) {
    assert.deepEqual(storedTags.sort(), tags.toSorted());
    assert.deepEqual(questions.sort(), tags.filter((_, index) => index % 2 === 0).sort());
    assert.deepEqual(
      results.map(({ answer }) => answer),
      tags.map((tag, index) => index % 2 === 0 ? `${user} on ${tag}` : undefined),
    );
  }
});

Deno.test("in a shared process a question reaches its own user or nobody", async () => {
  const outcomes = await runInterleaved({ session: "shared" }, 200);
  assert.ok(outcomes.some(({ storedTags }) => storedTags.length === 400));
  for (const { user, tags, questions, results } of outcomes) {
    assert.deepEqual(questions.filter((tag) => !tags.includes(tag)), []);
    for (const [index, { answer }] of results.entries()) {
      if (answer) assert.equal(answer, `${user} on ${tags[index]}`);
    }
  }
});

Deno.test("concurrent long results that share a read of the pipe arrive whole", async () => {
  await using app = await startWithFixture();
  const { call } = await app.serveStdio("fixture");
  const sizes = Array.from({ length: 60 }, (_, index) => 20_000 + index * 9000);
  const results = await Promise.all(sizes.map((bytes) => call("large", { bytes })));
  assert.deepEqual(results.map(({ text }) => text.length), sizes);
});
