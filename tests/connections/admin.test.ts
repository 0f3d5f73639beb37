import assert from "node:assert/strict";
import {
  assertRefused,
  CONNECTIONS,
  LOOPBACK,
  startGateway,
  withConnections,
} from "../support/connections.ts";
import { startCurrant } from "../support/currant.ts";
import { install, packageOf } from "../support/packages.ts";
import { ERAS, REMOTE_INFO, remoteTool, startRemote, startStandIn } from "../support/remotes.ts";

const POLICY = {
  mode: "interval",
  interval_secs: 3600,
  on_save: true,
  notifications: false,
  call_timeout_ms: 30000,
};
const NODE = ["raisin:system", "/mcp-connections/crm"];

Deno.test("a new connection is a disabled node with the default settings, and dials nothing", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const created = await app.request("POST", CONNECTIONS, {
    slug: "crm",
    url: remote.url,
  });
  assert.equal(created.status, 200);
  const view = await app.connection("crm").reaches({ lease: "held" });
  assert.deepEqual({ ...created.body, state: view.state }, {
    slug: "crm",
    title: "crm",
    url: remote.url,
    enabled: false,
    auth_kind: "none",
    static_auth: { scheme: "bearer" },
    tool_filter: { allow: [], deny: [] },
    refresh_policy: POLICY,
    transport: "http",
    trust_annotations: false,
    protocol_version: null,
    credential_set: false,
    oauth_connected: false,
    oauth_client: null,
    oauth_grant_id: null,
    expires_at: null,
    identity: "shared",
    session: "per_caller",
    tool_approval: "auto",
    pending_count: 0,
    tool_count: 0,
    health: { status: "disabled", checked_at: null },
    state: {
      lease: "held",
      auth: "none",
      refresh: "idle",
      listening: "off",
      health: "disabled",
      probe: "resting",
    },
  });
  assert.deepEqual(await app.ok("GET", CONNECTIONS), { connections: [view] });
  assert.equal((await app.ok("GET", app.nodeUrl(...NODE))).node_type, "raisin:McpConnection");
  assertRefused(await app.connection("crm").request("POST", "/refresh-tools"), 400, /disabled/);
  assert.deepEqual(remote.requests, []);
});

Deno.test("every route needs an admin, and a connection that exists", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  const everything = {
    workspace: "raisin:system",
    operations: ["read", "create", "update"],
    node_types: ["raisin:McpConnection"],
  };
  const ann = await app.userWith("ann", [everything]);
  const routes = [
    ["GET", ""],
    ["PATCH", "", {}],
    ["DELETE", ""],
    ["PUT", "/credential", { value: "x" }],
    ["DELETE", "/credential"],
    ["POST", "/test"],
    ["GET", "/tools"],
    ["PATCH", "/tools/echo", { enabled: true }],
    ["DELETE", "/tools/echo"],
    ["POST", "/refresh-tools"],
    ["POST", "/prune-tools"],
    ["GET", "/jobs/1"],
  ];
  for (const [method, path, body] of routes) {
    assertRefused(await crm.request(method, path, body, null), 401);
    assertRefused(await crm.request(method, path, body, ann), 403);
    assertRefused(await app.connection("other").request(method, path, body), 404, /"other"/);
  }
  assertRefused(await app.request("GET", CONNECTIONS, undefined, ann), 403);
  assertRefused(await app.request("POST", CONNECTIONS, { slug: "a", url: remote.url }, ann), 403);
  assertRefused(
    await app.request("PATCH", app.nodeUrl(...NODE), { properties: { title: "x" } }, ann),
    403,
  );
  assertRefused(await app.request("GET", "/api/mcp-connections/nowhere"), 404);
  const boss = await app.user("boss", { roles: ["system_admin"] });
  assert.equal((await crm.request("GET", "", undefined, boss)).status, 200);
});

Deno.test("a bad or repeated connection is refused with its cause", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const create = (more) =>
    app.request("POST", CONNECTIONS, { slug: "crm", url: remote.url, ...more });
  for (const slug of ["", "CRM", "a_b", "a/b", "x".repeat(49), undefined]) {
    assertRefused(await create({ slug }), 400, /slug/);
  }
  for (
    const url of ["ftp://127.0.0.1/", "nowhere", undefined, remote.url.replace("//", "//ann:pw@")]
  ) {
    assertRefused(await create({ url }), 400, /url/);
  }
  assertRefused(await create({ auth_kind: "basic" }), 400, /auth_kind/);
  assertRefused(await create({ tool_filter: { denny: ["x"] } }), 400, /Did you mean "deny"/);
  assertRefused(await create({ refresh_policy: { interval_secs: 0 } }), 400, /interval_secs/);
  assert.equal((await create({ slug: "x".repeat(48) })).status, 200);
  const racing = await Promise.all([create(), create()]);
  assertRefused(racing.find(({ status }) => status !== 200), 409, /CONNECTION_EXISTS/);
});

Deno.test("the egress policy refuses a URL at save, and at the dial if it was saved under another policy", async () => {
  await using remote = startRemote();
  await using app = withConnections(await startCurrant());
  for (const url of [remote.url, remote.url.replace("http:", "https:")]) {
    assertRefused(await app.request("POST", CONNECTIONS, { slug: "crm", url }), 400, /egress/);
  }
  await app.restart({ mcp_client: LOOPBACK });
  await app.save("crm", remote, { enabled: false });
  await app.restart();
  await app.connection("crm").patch({ enabled: true });
  await app.connection("crm").becomes("config_error");
  assertRefused(
    await app.connection("crm").request("PATCH", "", { url: remote.url }),
    400,
    /egress/,
  );
  assert.deepEqual(remote.requests, []);
});

Deno.test("a PATCH leaves what it omits, inside the policy and the filter too", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.save("crm", remote, {
    enabled: false,
    title: "CRM",
    tool_filter: { allow: ["a"] },
    refresh_policy: { interval_secs: 60 },
  });
  const view = await crm.patch({
    tool_filter: { deny: ["b"] },
    refresh_policy: { mode: "manual" },
  });
  assert.deepEqual([view.title, view.enabled, view.tool_filter, view.refresh_policy], [
    "CRM",
    false,
    { allow: ["a"], deny: ["b"] },
    { ...POLICY, mode: "manual", interval_secs: 60 },
  ]);
  assertRefused(await crm.request("PATCH", "", { slug: "erp" }), 400, /slug cannot change/);
  assertRefused(await crm.request("PATCH", "", { enabled: "yes" }), 400, /enabled/);
});

Deno.test("a node that cannot be parsed is listed as invalid, and can be mended or deleted", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await app.patch(...NODE, { auth_kind: "basic" });
  const { connections: [{ error, ...entry }] } = await app.ok("GET", CONNECTIONS);
  assert.deepEqual(entry, { slug: "crm", invalid: true });
  assert.match(error, /auth_kind/);
  assert.match((await app.invoke("crm__echo", {})).error, /invalid: auth_kind/);
  await crm.patch({ auth_kind: "none" });
  assert.deepEqual((await app.invoke("crm__echo", { a: 1 })).result, { a: 1 });
  await app.patch(...NODE, { url: 7 });
  await crm.ok("DELETE", "?force=true");
  assert.deepEqual(await app.ok("GET", CONNECTIONS), { connections: [] });
});

Deno.test("a connection with tools is deleted only by force, and takes its proxies and secret", async () => {
  await using remote = startRemote({ tools: [remoteTool("a"), remoteTool("b")] });
  await using app = await startGateway();
  const crm = await app.connect("crm", remote);
  await crm.ok("PUT", "/credential", { value: "key" });
  assert.deepEqual(assertRefused(await crm.request("DELETE"), 409, /CONNECTION_HAS_TOOLS .* 2 /), {
    tool_count: 2,
  });
  await crm.ok("DELETE", "?force=true");
  assertRefused(await app.request("GET", app.nodeUrl("functions", "/mcp/crm")), 404);
  assert.deepEqual(await app.currant.store.reader.all("SELECT * FROM secrets"), []);
  const again = await app.save("crm", remote, { enabled: false });
  const { credential_set, tool_count } = await again.view();
  assert.deepEqual([credential_set, tool_count], [false, 0]);
  await again.ok("DELETE");
});

for (const era of ERAS) {
  Deno.test(`a test of a disabled ${era} connection lists the tools, and calls and stores none`, async () => {
    await using remote = startRemote({
      era,
      tools: ["a", "b", "c"].map((name) => remoteTool(name)),
    });
    await using app = await startGateway();
    const crm = await app.save("crm", remote, {
      enabled: false,
      tool_filter: { allow: ["a", "b"], deny: ["b"] },
    });
    assert.deepEqual(await crm.test(), {
      reachable: true,
      protocol_version: era === "modern" ? "2026-07-28" : "2025-11-25",
      server_info: REMOTE_INFO,
      tool_count: 3,
      tools: ["a", "b", "c"],
      permitted_tool_count: 1,
    });
    const { tools, health } = await crm.listing();
    assert.deepEqual([tools, health.status, remote.received("tools/call")], [[], "disabled", []]);
  });
}

Deno.test("a test of a broken connection answers 200 with one of the five codes", async () => {
  let answer;
  await using remote = startStandIn(() => answer());
  await using app = await startGateway({ max_response_bytes: 10_000 });
  const crm = await app.save("crm", remote, { enabled: false });
  const status = (status) => () => new Response("No", { status });
  const json = (text) => () =>
    new Response(text, { headers: { "content-type": "application/json" } });
  const cases = [
    ["auth_expired", status(401)],
    ["auth_expired", status(403)],
    ["rate_limited", status(429)],
    ["config_error", status(404)],
    ["config_error", status(418)],
    ["transient_error", status(503)],
    ["protocol_error", json("{ half")],
    ["protocol_error", json(`"${"x".repeat(20_000)}"`)],
    ["transient_error"],
  ];
  for (const [code, given] of cases) {
    if (!(answer = given)) await remote.stop();
    const { reachable, error_code, error } = await crm.test();
    assert.deepEqual([reachable, error_code], [false, code], error);
    assert.equal((await crm.listing()).health.error, error);
  }
});

Deno.test("a connection written by the node API or a package behaves like any other", async () => {
  await using remote = startRemote();
  await using app = await startGateway();
  await app.add(...NODE, "raisin:McpConnection", { url: remote.url, enabled: true });
  await install(
    app,
    await packageOf({
      "manifest.yaml": "name: p\nversion: 1.0.0",
      "content/_raisin__system/mcp-connections/erp.yaml":
        `node_type: raisin:McpConnection\nproperties: { url: "${remote.url}", enabled: true }`,
      "content/mcp/hub.yaml":
        "node_type: raisin:McpServer\nproperties: { name: Hub, slug: hub, connections: [crm, erp] }",
    }),
  );
  for (const slug of ["crm", "erp"]) {
    await app.connection(slug).hasTools(1);
    assert.deepEqual(await app.call("hub", `${slug}__echo`, { a: 1 }), { a: 1 });
  }
  await app.ok("DELETE", `${app.nodeUrl(...NODE)}?force=true`);
  assert.deepEqual(await app.toolNames("hub"), ["erp__echo"]);
  const { actors } = await app.ok("GET", "/api/actors?kind=connection");
  assert.deepEqual(actors.map(({ slug }) => slug), ["erp"]);
  const folders = async () =>
    (await app.ok("GET", app.nodeUrl("functions", "/mcp/"))).map(({ name }) => name);
  assert.deepEqual(await folders(), ["erp"]);
  await install(app, await packageOf({ "manifest.yaml": "name: p\nversion: 2.0.0" }));
  assert.deepEqual(await folders(), []);
});
