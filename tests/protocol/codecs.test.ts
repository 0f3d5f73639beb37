import assert from "node:assert/strict";
import { META } from "../../src/protocol/constants.ts";
import { parseMessage } from "../../src/protocol/envelope.ts";
import { createSessionId, parseSessionId } from "../../src/protocol/session.ts";
import { findCodec, negotiateCodec, selectCodec } from "../../src/protocol/versions.ts";

const SERVER = { name: "shop", version: "1" };

function parseVersion(headers, params = {}, method = "tools/list") {
  const body = { jsonrpc: "2.0", id: 1, method, params };
  return parseMessage(body, new Headers(headers)).codec.version;
}

function encodeToolResult(version, result) {
  const encoded = findCodec(version).encodeToolResult(
    { resultType: "complete", ...result },
    SERVER,
  );
  return JSON.parse(JSON.stringify(encoded));
}

Deno.test("a client selects the newest offered version, and initialize never 2026-07-28", () => {
  assert.equal(selectCodec(["2025-03-26", "2099-01-01", "2025-06-18"]).version, "2025-06-18");
  assert.equal(selectCodec(["2024-01-01"]), undefined);
  assert.equal(selectCodec(["2024-10-07", "2024-11-05"]).version, "2024-11-05");
  assert.equal(negotiateCodec("2025-03-26").version, "2025-03-26");
  assert.equal(negotiateCodec("2026-07-28").version, "2025-11-25");
  assert.equal(negotiateCodec(undefined).version, "2025-11-25");
});

Deno.test("a message's codec comes from its version header, else from its session", () => {
  const session = { "mcp-session-id": createSessionId("2025-03-26", {}) };
  const headers = { ...session, "mcp-protocol-version": "2025-06-18" };
  assert.equal(parseVersion({}), undefined);
  assert.equal(parseVersion(session), "2025-03-26");
  assert.equal(parseVersion(headers), "2025-06-18");
  assert.equal(parseVersion(headers, {}, "initialize"), undefined);
});

Deno.test("the envelope that a codec encodes selects the same codec when it is parsed", () => {
  for (const version of ["2026-07-28", "2025-11-25"]) {
    const _meta = findCodec(version).encodeRequestMeta({ progressToken: 1 });
    const headers = { "mcp-protocol-version": version, "mcp-method": "tools/list" };
    assert.equal(parseVersion(headers, { _meta }), version);
    assert.equal(META.clientInfo in _meta, version === "2026-07-28");
  }
});

Deno.test("a session id is invalid for a version that has no sessions", () => {
  for (const version of ["2026-07-28", "2024-01-01"]) {
    assert.throws(() => parseSessionId(createSessionId(version, {})), { status: 404 });
  }
});

Deno.test("a value that a version has no field for becomes a text block", () => {
  const createBlock = (value) => ({ type: "text", text: JSON.stringify(value) });
  const link = { type: "resource_link", uri: "raisin://a/b", name: "b" };
  const array = { content: [], structuredContent: [1] };
  const object = { content: [], structuredContent: { a: 1 } };
  assert.deepEqual(encodeToolResult("2026-07-28", array), { resultType: "complete", ...array });
  assert.deepEqual(encodeToolResult("2025-11-25", array), { content: [createBlock([1])] });
  assert.deepEqual(encodeToolResult("2025-06-18", object), object);
  assert.deepEqual(encodeToolResult("2025-03-26", object).content, [createBlock({ a: 1 })]);
  assert.deepEqual(encodeToolResult("2025-06-18", { content: [link] }).content, [link]);
  assert.deepEqual(encodeToolResult("2025-03-26", { content: [link] }).content, [
    createBlock(link),
  ]);
});

Deno.test("2024-11-05 gets audio as an embedded resource, and a resource link as text", () => {
  const audio = { type: "audio", data: "UklGRg==", mimeType: "audio/wav" };
  const link = { type: "resource_link", uri: "raisin://a/b", name: "b" };
  assert.deepEqual(encodeToolResult("2025-03-26", { content: [audio] }).content, [audio]);
  assert.deepEqual(encodeToolResult("2024-11-05", { content: [audio, link] }).content, [
    {
      type: "resource",
      resource: { uri: "attachment://audio", mimeType: "audio/wav", blob: "UklGRg==" },
    },
    { type: "text", text: JSON.stringify(link) },
  ]);
});
