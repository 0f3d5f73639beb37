// The "client" that the conformance runner starts for each scenario. It acts as an admin, a browser
// and an MCP client of a running Currant, and never speaks MCP to the scenario's server itself.
const [currant, token, repo, remoteUrl] = Deno.args;
const scenario = Deno.env.get("MCP_CONFORMANCE_SCENARIO");
const context = JSON.parse(Deno.env.get("MCP_CONFORMANCE_CONTEXT") ?? "{}");
const slug = scenario.replace(/[^a-z0-9]+/g, "-");
const connection = `/api/mcp-connections/${repo}/${slug}`;

const REVISION = "2026-07-28";
const MAX_SIGN_INS = 3;

class NeedsSignIn extends Error {}

async function api(method, path, body, headers = {}) {
  const response = await fetch(currant + path, {
    method,
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
  return JSON.parse(text);
}

function fail(text) {
  throw text.includes("auth_expired") ? new NeedsSignIn(text) : new Error(text);
}

async function signIn() {
  const { auth_url } = await api("POST", `${connection}/oauth/start`);
  if (!auth_url) return;
  const page = await fetch(auth_url);
  const text = await page.text();
  if (!page.ok) throw new Error(text);
}

async function discoverTools() {
  const { job_id } = await api("POST", `${connection}/refresh-tools`);
  while (true) {
    const job = await api("GET", `${connection}/jobs/${job_id}`);
    if (job.status === "done") return (await api("GET", `${connection}/tools`)).tools;
    if (job.status === "failed") fail(JSON.stringify(job));
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

/** Submits a form as a user would who leaves its default values as they are. */
function acceptForm({ requestedSchema }) {
  const defaults = Object.entries(requestedSchema?.properties ?? {})
    .map(([name, property]) => [name, property.default]);
  return { action: "accept", content: { ...Object.fromEntries(defaults), confirmed: true } };
}

/** Calls a proxy through the server that re-exports it, and answers whatever it asks. */
async function call(name, args, round = {}) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
  };
  const params = { name, arguments: args, _meta, ...round };
  const { result, error } = await api(
    "POST",
    `/mcp/${repo}/main/${slug}`,
    { jsonrpc: "2.0", id: 1, method: "tools/call", params },
    { "mcp-protocol-version": REVISION, "mcp-method": "tools/call", "mcp-name": name },
  );
  if (error || result.isError) fail(JSON.stringify(error ?? result));
  if (result.resultType !== "input_required") return;
  const inputResponses = Object.fromEntries(
    Object.entries(result.inputRequests).map(([key, { params }]) => [key, acceptForm(params)]),
  );
  await call(name, args, { inputResponses, requestState: result.requestState });
}

/** Over MCP the driver would have to mirror arguments into headers itself, which is Currant's job. */
async function invoke(name, input) {
  const { error } = await api("POST", `/api/functions/${repo}/${name}/invoke`, { input });
  if (error) fail(JSON.stringify(error));
}

const ARGUMENTS = { add_numbers: { a: 2, b: 3 }, valid_tool: { region: "north" } };

/** The remote's first schema as a client of Currant sees it, which one scenario wants sent back. */
async function reexportedSchema() {
  const request = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const { result } = await api("POST", `/mcp/${repo}/main/${slug}`, request);
  return result.tools.find(({ inputSchema }) => inputSchema.$schema).inputSchema;
}

async function useTools() {
  for (const { remote_name, function_name } of await discoverTools()) {
    const given = context.toolCalls?.find(({ name }) => name === remote_name)?.arguments;
    const echoed = remote_name === "json_schema_echo" ? { schema: await reexportedSchema() } : null;
    const input = given ?? echoed ?? ARGUMENTS[remote_name];
    await (input ? invoke(function_name, input) : call(function_name, {}));
  }
}

await api("POST", `/api/mcp-connections/${repo}`, {
  slug,
  url: remoteUrl,
  enabled: true,
  refresh_policy: { mode: "manual", on_save: false },
});
await api("POST", `/api/repository/${repo}/main/head/mcp/${slug}`, {
  node_type: "raisin:McpServer",
  properties: { name: slug, slug, connections: [slug] },
});
if (context.client_secret) {
  const { client_id, client_secret, issuer } = context;
  const grant = scenario.includes("client-credentials") ? "client_credentials" : undefined;
  await api("PUT", `${connection}/oauth/client`, { client_id, client_secret, issuer, grant });
}
for (let signIns = 0;; signIns++) {
  try {
    await useTools();
    break;
  } catch (error) {
    if (!(error instanceof NeedsSignIn) || signIns === MAX_SIGN_INS) throw error;
    await signIn();
  }
}
// A client's sockets close when it exits, and some scenarios wait for that.
await api("PATCH", connection, { enabled: false });
