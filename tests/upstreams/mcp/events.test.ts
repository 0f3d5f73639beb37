import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { readEvents } from "../../../src/upstreams/mcp/http/events.ts";
import { appendChunk } from "../../../src/platform/chunks.ts";
import { SplicedJson, stringifyRelayed } from "../../../src/protocol/relayed-json.ts";

async function* cut(text, sizes) {
  const bytes = Buffer.from(text);
  for (let [at, turn] = [0, 0]; at < bytes.length; turn++) {
    yield bytes.subarray(at, at += sizes[turn % sizes.length]);
  }
}

async function read(text, sizes) {
  const [messages, position] = [[], {}];
  await readEvents(cut(text, sizes), (message) => messages.push(message), { position });
  return { messages, position };
}

// The second half of 🐀 is the surrogate that stands for a kept line.
const text = fc.tuple(
  fc.constantFrom("plain ", 'é"\\\n', "🐀世", "data:"),
  fc.constantFrom(0, 3, 6000),
).map(([piece, times]) => piece.repeat(times));

const event = fc.record({
  message: fc.record({ a: text, b: text }, { noNullPrototype: true }),
  twoLines: fc.boolean(),
  space: fc.constantFrom("", " "),
  before: fc.constantFrom([], ["event: message"], [`: ${"x".repeat(20_000)}`], [":", ""], [
    `data: ${"not JSON ".repeat(2000)}`,
    "",
  ]),
});

Deno.test("events are the same however long their lines are, and however they are cut", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(event, { minLength: 1, maxLength: 4 }),
      fc.constantFrom("\n", "\r\n", "\r"),
      fc.array(fc.constantFrom(1, 3, 700, 5000, 65_536), { minLength: 1, maxLength: 4 }),
      fc.constantFrom("", "\uFEFF"),
      fc.boolean(),
      async (events, end, sizes, bom, isClosed) => {
        const lines = events.flatMap(({ message, twoLines, space, before }, index) => {
          const [a, b] = [message.a, message.b].map((value) => JSON.stringify(value));
          const data = twoLines ? [`{"a":${a},`, `"b":${b}}`] : [`{"a":${a},"b":${b}}`];
          return [...before, `id: é${index}`, ...data.map((line) => `data:${space}${line}`), ""];
        });
        const stream = isClosed ? lines.join(end) + end : lines.slice(0, -1).join(end);
        const { messages, position } = await read(bom + stream, [...sizes, 900]);
        assert.equal(
          JSON.stringify(messages),
          JSON.stringify(events.map(({ message }) => message)),
        );
        assert.equal(position.lastEventId, `é${events.length - 1}`);
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});

Deno.test("a long string goes out in its own memory, and freeing that spares the next event", async () => {
  const json = JSON.stringify({ text: "long ".repeat(50_000) });
  const stream = `event: message\ndata: ${json}\n\ndata: {"next":true}\n\n`;
  const reads = await Array.fromAsync(cut(stream, [65_536]), (chunk) => new Uint8Array(chunk));
  const last = reads.pop();
  const sent = [];
  await readEvents(
    ReadableStream.from([
      ...reads,
      last.subarray(0, 2000),
      last.subarray(2000, -9),
      last.subarray(-9),
    ]),
    (message) => {
      const text = stringifyRelayed(message);
      sent.push(String(text));
      if (text instanceof SplicedJson) Array.from(text.spend());
    },
  );
  assert.deepEqual(sent, [json, '{"next":true}']);
  assert.ok(reads.every(({ buffer }) => buffer.detached));
});

Deno.test("an event that ends in CRs is passed on before anything more comes", async () => {
  for (const after of ["", ": an unfinished line"]) {
    const messages = [];
    await readEvents(
      async function* () {
        yield Buffer.from(`data: {"n":1}\r\r${after}`);
        assert.deepEqual(messages, [{ n: 1 }]);
      }(),
      (message) => messages.push(message),
    );
  }
});

Deno.test("bytes that come one at a time are not held one at a time", () => {
  const [bytes, chunks] = [Buffer.from("0123456789".repeat(1000)), []];
  for (const byte of bytes) appendChunk(chunks, Uint8Array.of(byte));
  assert.deepEqual(Buffer.concat(chunks), bytes);
  assert.equal(chunks.length, 20);
});
