import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { LineSplitter } from "../../../src/upstreams/stdio/line-splitter.ts";
import { OutputTail } from "../../../src/upstreams/stdio/output-tail.ts";

const encode = (text) => new TextEncoder().encode(text);

Deno.test("lines are the same wherever the chunks end, and the limit is exact", () => {
  const bytes = encode("é😀\n\nabcdef\nx\n");
  for (let index = 0; index <= bytes.length; index++) {
    const lines = [];
    const splitter = new LineSplitter(6, (line) => lines.push(Buffer.concat(line).toString()));
    assert.ok(splitter.push(bytes.subarray(0, index)) && splitter.push(bytes.subarray(index)));
    assert.deepEqual(lines, ["é😀", "abcdef", "x"]);
    assert.deepEqual([splitter.push(encode("123456")), splitter.push(encode("7"))], [true, false]);
  }
});

Deno.test("the tail never shows part of a secret, at its start or at its end", () => {
  const value = "SECRETSECRET123";
  for (let length = 16_360; length < 16_390; length++) {
    const tail = new OutputTail({ header: "API_TOKEN", value });
    for (const text of [`${value}\n`, `${"x".repeat(length)}\n`, "SECRETS"]) {
      tail.append(encode(text));
    }
    assert.match(tail.getText(), /^(\[credential\]\n)?x*$/);
    tail.append(encode("ECRET123 \x1b[31mend\n"));
    assert.match(tail.getText(), /\[credential\] end$/);
  }
});
