import assert from "node:assert/strict";
import { until } from "../../support/currant.ts";
import { clientFor, failsWith } from "../../support/remote-client.ts";
import {
  aborted,
  ERAS,
  eventResponse,
  remoteTool,
  rpcError,
  startRemote,
  startStandIn,
  textResult,
} from "../../support/remotes.ts";

const never = new AbortController().signal;
const status = (status, text = null, headers) => new Response(text, { status, headers });
const on = (method, handle) => (seen) => seen.message?.method === method ? handle(seen) : undefined;
const CHANGED = { method: "notifications/tools/list_changed" };

for (
  const [how, answer] of Object.entries({
    "404": () => status(404),
    "200 and -32601": ({ message }) => rpcError(message, -32601, "No such method"),
    "500": () => status(500, "Unhandled method"),
    "202": () => status(202),
    "an empty result": () => ({}),
    "silence": ({ signal }) => aborted(signal),
  })
) {
  Deno.test(`a remote that meets server/discover with ${how} is sent initialize`, async () => {
    await using remote = startStandIn(on("server/discover", answer), { era: "older" });
    await using client = clientFor(remote, { timeoutMs: 2000 });
    assert.equal((await client.listTools()).protocolVersion, "2025-11-25");
    assert.deepEqual(remote.requests.map(({ message }) => message.method), [
      "server/discover",
      "initialize",
      "notifications/initialized",
      "tools/list",
    ]);
  });
}

Deno.test("a 2026-07-28 remote that is too slow for the probe is still recognised", async () => {
  await using remote = startStandIn(({ message, signal }) => {
    if (remote.requests.length === 1) return aborted(signal);
    const data = { supported: ["2026-07-28"] };
    if (message.method === "initialize") {
      return rpcError(message, -32022, "No", { status: 400, data });
    }
  });
  await using client = clientFor(remote, { timeoutMs: 2000 });
  assert.equal((await client.listTools()).protocolVersion, "2026-07-28");
});

for (const protocolVersion of ["2025-06-18", "2025-03-26"]) {
  Deno.test(`a remote on ${protocolVersion} is spoken to in that revision`, async () => {
    await using remote = startStandIn(on("initialize", () => ({ protocolVersion })), {
      era: "older",
    });
    await using client = clientFor(remote);
    await client.call("echo", {}, {
      mcp: { clientCapabilities: { roots: {} }, requestState: "s" },
    });
    const [{ headers, message }] = remote.received("tools/call");
    assert.equal(headers.get("mcp-protocol-version"), protocolVersion);
    assert.deepEqual(message.params, { name: "echo", arguments: {} });
  });
}

Deno.test("a remote with no revision in common is a protocol error that names both sides", async () => {
  const data = { supported: ["2030-01-01"] };
  await using newer = startStandIn(({ message }) =>
    rpcError(message, -32022, "No", { status: 400, data })
  );
  await using older = startStandIn(on("initialize", () => ({ protocolVersion: "2024-01-01" })), {
    era: "older",
  });
  for (
    const [remote, pattern] of [[newer, /2030-01-01.*2026-07-28/], [
      older,
      /2024-01-01.*2024-11-05/,
    ]]
  ) {
    await using client = clientFor(remote);
    await failsWith(client.listTools(), "protocol_error", pattern);
  }
});

Deno.test("SDK servers that answer in plain JSON work alike", async () => {
  for (
    const options of [
      { handlerOptions: { responseMode: "auto" } },
      { era: "older", transportOptions: { enableJsonResponse: true } },
    ]
  ) {
    await using remote = startRemote(options);
    await using client = clientFor(remote);
    assert.deepEqual((await client.call("echo")).content, textResult("{}").content);
  }
});

/** A stand-in whose every `initialize` opens a numbered session. */
function withSessions(handle) {
  let sessions = 0;
  return startStandIn((seen) => {
    if (seen.message?.method !== "initialize") {
      return handle(seen, seen.headers.get("mcp-session-id"));
    }
    const result = {
      protocolVersion: "2025-11-25",
      capabilities: { tools: { listChanged: true } },
    };
    const headers = { "mcp-session-id": `s${++sessions}` };
    return Response.json({ jsonrpc: "2.0", id: seen.message.id, result }, { headers });
  }, { era: "older" });
}

Deno.test("a session that is refused with 400 and in words is opened again", async () => {
  await using remote = withSessions(({ message }, session) =>
    message?.method === "tools/call" && session === "s1"
      ? rpcError({}, -32000, "Bad Request: No valid session ID provided", { status: 400 })
      : undefined
  );
  await using client = clientFor(remote);
  assert.deepEqual(await client.call("echo"), textResult("{}"));
});

Deno.test("a call is replayed once at most, and never where it may have run", async () => {
  for (
    const [answer, calls] of [
      [() => status(404), 2],
      [() => status(500, "session lost"), 1],
      [({ message }) => rpcError(message, -32602, "No such session", { status: 400 }), 1],
      [({ message }) => rpcError(message, -32000, "Session not found"), 1],
      [() => eventResponse(["id: 1\nretry: 1\ndata:\n\n"]), 1],
    ]
  ) {
    await using remote = withSessions((seen) =>
      seen.verb === "GET" ? status(404) : on("tools/call", answer)(seen)
    );
    await using client = clientFor(remote);
    await assert.rejects(client.call("echo"));
    assert.equal(remote.received("tools/call").length, calls);
  }
});

Deno.test("a stream that an older remote closes early is resumed after its last event", async () => {
  await using remote = withSessions(({ verb, headers, message }) => {
    if (message?.method === "tools/call") {
      return eventResponse([`id: e${message.id}\nretry: 10\ndata:\n\n`]);
    }
    if (verb !== "GET") return;
    return eventResponse([{
      id: Number(headers.get("last-event-id").slice(1)),
      result: textResult("late"),
    }]);
  });
  await using client = clientFor(remote);
  assert.deepEqual(await client.call("echo"), textResult("late"));
});

for (const code of [405, 404, 400, 200]) {
  Deno.test(`a remote that answers the GET stream with a bare ${code} stays POST-only`, async () => {
    await using remote = withSessions(({ verb }) => verb === "GET" ? status(code) : undefined);
    await using client = clientFor(remote);
    assert.equal(await client.openSubscription(never), undefined);
    await client.call("echo");
    assert.equal(remote.requests.filter(({ verb }) => verb === "GET").length, 1);
    assert.equal(remote.received("initialize").length, 1);
  });
}

for (
  const [how, answer] of Object.entries({
    "does not know the method": ({ message }) => rpcError(message, -32601, "No", { status: 404 }),
    "ends it at once": ({ message }) => eventResponse([{ id: message.id, result: {} }]),
    "agrees to nothing": () =>
      eventResponse([{
        method: "notifications/subscriptions/acknowledged",
        params: { notifications: {} },
      }]),
    "never acknowledges": ({ signal }) =>
      eventResponse(async function* () {
        yield ":\n\n";
        await aborted(signal);
      }()),
  })
) {
  Deno.test(`a subscription is declined if the remote ${how}`, async () => {
    await using remote = startStandIn(on("subscriptions/listen", answer));
    await using client = clientFor(remote, { timeoutMs: 1000 });
    assert.equal(await client.openSubscription(never), undefined);
  });
}

Deno.test("a subscription that fails is an error to try again after, and no refusal", async () => {
  for (
    const [answer, code] of [
      [() => status(503, "Busy"), "transient_error"],
      [
        ({ message: { id } }) => eventResponse([{ id, error: { code: -32603, message: "Busy" } }]),
        "protocol_error",
      ],
    ]
  ) {
    await using remote = startStandIn(on("subscriptions/listen", answer));
    await using client = clientFor(remote);
    await failsWith(client.openSubscription(never), code, /Busy/);
  }
});

Deno.test("events are read across CRLF, several data lines, a BOM and a split character", async () => {
  await using remote = startStandIn(on("tools/call", ({ message: { id } }) => {
    const text =
      `\uFEFF: hello\r\n\r\nevent: ping\r\ndata: alive\r\n\r\ndata: {"jsonrpc":"2.0",\r\n` +
      `data: "id":${id},"result":${JSON.stringify(textResult("é世😀"))}}\r\n\r\n`;
    return eventResponse([...new TextEncoder().encode(text)].map((byte) => Uint8Array.of(byte)));
  }));
  await using client = clientFor(remote);
  assert.deepEqual(await client.call("echo"), textResult("é世😀"));
});

Deno.test("a call ends with its answer, though the remote leaves the stream open", async () => {
  await using remote = startStandIn(
    on("tools/call", ({ message: { id } }) =>
      eventResponse(async function* () {
        yield { id, result: { structuredContent: { n: 1 } } };
        await new Promise(() => {});
      }())),
  );
  await using client = clientFor(remote);
  assert.deepEqual(await client.call("echo"), { content: [], structuredContent: { n: 1 } });
});

for (const era of ERAS) {
  Deno.test(`${era}: list_changed is heard on the reply to a call, with no listener`, async () => {
    const result = textResult("ok");
    const answers = [
      (id) => eventResponse([CHANGED, { id, result }]),
      (id) => eventResponse([{ id, result }, CHANGED]),
      (id) => Response.json([CHANGED, { jsonrpc: "2.0", id, result }]),
    ];
    await using remote = startStandIn(
      on("tools/call", ({ message }) => answers.pop()(message.id)),
      { era },
    );
    await using client = clientFor(remote);
    while (answers.length) assert.deepEqual(await client.call("echo"), result);
    await until(() => client.changes === 3);
  });

  Deno.test(`${era}: a 307 to /mcp/ is followed with the body and the credential`, async () => {
    await using remote = startStandIn(
      ({ path }) => path === "/mcp" ? status(307, null, { location: "/mcp/" }) : undefined,
      { era },
    );
    await using client = clientFor(remote, {
      getCredential: () => Promise.resolve({ header: "X-Key", value: "key" }),
    });
    assert.deepEqual(await client.call("echo", { a: 1 }), textResult('{"a":1}'));
    assert.equal(remote.requests.at(-1).headers.get("x-key"), "key");
  });
}

Deno.test("marked arguments are repeated in headers, in Base64 where they must be", async () => {
  const marked = (type, name) => ({ type, "x-mcp-header": name });
  const properties = {
    plain: marked("string", "Plain"),
    text: marked("string", "Text"),
    count: marked("integer", "Count"),
    none: marked(["boolean", "null"], "None"),
    inner: { type: "object", properties: { flag: marked("boolean", "Flag") } },
  };
  await using remote = startStandIn(undefined, {
    tools: [remoteTool("t", { inputSchema: { type: "object", properties } })],
  });
  await using client = clientFor(remote);
  const { tools: [tool] } = await client.listTools();
  await client.call("t", {
    plain: "a b",
    text: "é\r\nx: y",
    count: -7,
    none: null,
    inner: { flag: false },
  }, { tool });
  assert.deepEqual(
    [...remote.requests.at(-1).headers].filter(([name]) => name.startsWith("mcp-")),
    [
      ["mcp-method", "tools/call"],
      ["mcp-name", "t"],
      ["mcp-param-count", "-7"],
      ["mcp-param-flag", "false"],
      ["mcp-param-plain", "a b"],
      ["mcp-param-text", "=?base64?w6kNCng6IHk=?="],
      ["mcp-protocol-version", "2026-07-28"],
    ],
  );
});

Deno.test("a header mismatch is taken as a sign that the tool has changed", async () => {
  await using remote = startStandIn(
    on("tools/call", ({ message }) => rpcError(message, -32020, "Missing", { status: 400 })),
  );
  await using client = clientFor(remote);
  await assert.rejects(client.call("echo"));
  assert.deepEqual([client.changes, remote.received("tools/call").length], [1, 1]);
});
