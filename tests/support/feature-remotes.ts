/** Remote MCP servers on loopback that have prompts and resources. Use each with `await using`. */
import assert from "node:assert/strict";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { Server as OlderServer } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { olderClient } from "./clients.ts";
import { until } from "./currant.ts";
import { REMOTE_INFO, remoteTool } from "./remotes.ts";

export const WIDGET_TYPE = "text/html;profile=mcp-app";
export const APPS_CLIENT = {
  capabilities: { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [WIDGET_TYPE] } } },
};

const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  completions: {},
  logging: {},
};

const REQUEST_SCHEMAS = {
  "tools/list": types.ListToolsRequestSchema,
  "tools/call": types.CallToolRequestSchema,
  "prompts/list": types.ListPromptsRequestSchema,
  "prompts/get": types.GetPromptRequestSchema,
  "resources/list": types.ListResourcesRequestSchema,
  "resources/templates/list": types.ListResourceTemplatesRequestSchema,
  "resources/read": types.ReadResourceRequestSchema,
  "completion/complete": types.CompleteRequestSchema,
};

function listenOnLoopback(fetch, close) {
  const controller = new AbortController();
  const { signal } = controller;
  const listener = Deno.serve({ hostname: "127.0.0.1", port: 0, signal, onListen() {} }, fetch);
  async function stop() {
    if (signal.aborted) return;
    await close();
    controller.abort();
    await listener.finished;
  }
  return { url: `http://127.0.0.1:${listener.addr.port}/mcp`, stop, [Symbol.asyncDispose]: stop };
}

/** Serves one SDK 1.x server for each session. `createSession` returns `{ server, cleanup? }`. */
export function serveSessions(createSession) {
  const sessions = new Map();
  async function openSession() {
    const session = createSession();
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void sessions.set(id, { ...session, transport }),
    });
    await session.server.connect(transport);
    return transport;
  }
  async function closeSessions() {
    for (const [id, { server, cleanup }] of sessions) {
      sessions.delete(id);
      cleanup?.(id);
      await server.close();
    }
  }
  async function handleRequest(request) {
    const id = request.headers.get("mcp-session-id");
    const transport = id ? sessions.get(id)?.transport : await openSession();
    return transport?.handleRequest(request) ?? new Response("No such session", { status: 404 });
  }
  return { ...listenOnLoopback(handleRequest, closeSessions), sessions, closeSessions };
}

/** The reference server, whose own entry point listens on every interface. */
export const startReferenceServer = () => serveSessions(createServer);

/** Each handler takes the request's `params` and its `Authorization` header. */
function createHandlers(remote) {
  const omit = (key) => ({ [key]: _, ...definition }) => definition;
  return {
    "tools/list": () => ({ tools: remote.tools.map(omit("run")) }),
    "tools/call": ({ name, arguments: args }) =>
      remote.tools.find((tool) => tool.name === name).run?.(args) ??
        { content: [{ type: "text", text: JSON.stringify({ name, args }) }] },
    "prompts/list": () => ({ prompts: remote.prompts.map(omit("content")) }),
    "prompts/get": ({ name, arguments: args }, authorization) => {
      const text = JSON.stringify({ name, args, authorization });
      const { content = { type: "text", text } } = remote.prompts.find((p) => p.name === name);
      return { messages: [{ role: "user", content }] };
    },
    "resources/list": () => ({ resources: remote.resources.map(omit("text")) }),
    "resources/templates/list": () => ({ resourceTemplates: remote.templates }),
    "resources/read": ({ uri }, authorization) => {
      if (uri.endsWith("/absent")) {
        throw Object.assign(new Error("No such resource"), { code: -32002, data: { uri } });
      }
      const { text = `${uri} for ${authorization}`, mimeType, _meta } =
        remote.resources.find((resource) => resource.uri === uri) ?? {};
      return { contents: [{ uri, text, mimeType, _meta }] };
    },
    "completion/complete": () => ({ completion: { values: ["public", "secret"], total: 2 } }),
  };
}

/**
 * An SDK server of `era`. Its lists can be assigned at any time, and `handlers` replaces those of
 * some methods. `requests` has `{ method, params }` for each request that a handler received.
 */
export function startFeatureRemote({ era = "older", ...lists } = {}) {
  const remote = {
    tools: [remoteTool("echo")],
    prompts: [{ name: "greet", description: "Greets.", arguments: [{ name: "who" }] }],
    resources: [{ uri: "notes://public", name: "public" }, { uri: "notes://secret", name: "s" }],
    templates: [{ uriTemplate: "notes://{name}", name: "note" }],
    handlers: {},
    requests: [],
    ...lists,
  };
  function addHandlers(server, getSelector) {
    for (const [method, handler] of Object.entries(createHandlers(remote))) {
      server.setRequestHandler(getSelector(method), ({ params }, { http, requestInfo }) => {
        remote.requests.push({ method, params });
        const authorization = http?.req.headers.get("authorization") ??
          requestInfo?.headers.authorization;
        return (remote.handlers[method] ?? handler)(params, authorization);
      });
    }
    return server;
  }
  if (era === "modern") {
    const handler = createMcpHandler(
      () => addHandlers(new Server(REMOTE_INFO, { capabilities: CAPABILITIES }), String),
      { legacy: "reject", responseMode: "sse", keepAliveMs: 100 },
    );
    return Object.assign(remote, listenOnLoopback(handler.fetch, handler.close), {
      notifyUpdated: (uri) => handler.notify.resourceUpdated(uri),
    });
  }
  const served = serveSessions(() => {
    const server = new OlderServer(REMOTE_INFO, { capabilities: CAPABILITIES });
    const uris = new Set();
    server.setRequestHandler(types.SubscribeRequestSchema, (r) => (uris.add(r.params.uri), {}));
    server.setRequestHandler(
      types.UnsubscribeRequestSchema,
      (r) => (uris.delete(r.params.uri), {}),
    );
    return { server: addHandlers(server, (method) => REQUEST_SCHEMAS[method]), uris };
  });
  const listSubscribers = (uri) => [...served.sessions.values()].filter((s) => s.uris.has(uri));
  return Object.assign(remote, served, {
    listSubscribers,
    notifyUpdated: (uri) =>
      Promise.all(listSubscribers(uri).map(({ server }) => server.sendResourceUpdated({ uri }))),
  });
}

export const createLink = (uri) => ({ type: "resource_link", uri, name: "link" });

/** A tool that returns a link to each of its `uris`, and those as it received them. */
export const LINK_TOOL = remoteTool("link", {
  run: ({ uris }) => ({ content: uris.map(createLink), structuredContent: { uris } }),
});

/** Bare JSON-RPC requests of one caller to one server. `app` may be a branch. */
export function createCaller(app, slug, token) {
  const send = async (method, params) => (await app.rpc(slug, method, params, token)).body;
  async function request(method, params) {
    const body = await send(method, params);
    assert.ok(body.result, JSON.stringify(body));
    return body.result;
  }
  return {
    send,
    request,
    listPrompts: async () => (await request("prompts/list")).prompts.map(({ name }) => name),
    listUris: async () => (await request("resources/list")).resources.map(({ uri }) => uri),
    listTemplates: async () =>
      (await request("resources/templates/list")).resourceTemplates.map((t) => t.uriTemplate),
    /** The text of the resource, or undefined if the request fails. */
    readText: async (uri) => (await send("resources/read", { uri })).result?.contents[0].text,
  };
}

/** An SDK 1.x client of the server `gate`, once its stream is open. */
export async function connectSubscriber(app, token) {
  const countStreams = async () =>
    (await app.ok("GET", "/api/actors?kind=listen-stream")).actors.length;
  const streamCount = await countStreams();
  const client = await olderClient(app.url + app.mcpPath("gate"), token);
  const uris = [];
  client.setNotificationHandler(
    types.ResourceUpdatedNotificationSchema,
    ({ params }) => void uris.push(params.uri),
  );
  await until(async () => await countStreams() > streamCount, "the client's stream");
  const waitForUpdates = (count) => until(() => uris.length >= count && uris, "an update");
  return Object.assign(client, { waitForUpdates });
}
