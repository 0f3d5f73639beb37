/** An SDK server with everything that the runner's server scenarios ask for. */
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { Server as LegacyServer } from "@modelcontextprotocol/sdk/server/index.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { createSessionStack, REMOTE_INFO, serve, textResult } from "../remotes.ts";
import { INPUT_SCHEMAS } from "./fixture.ts";
import * as tools from "./tools.js";

const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: {},
  resources: { subscribe: true },
  completions: {},
  logging: {},
};

const toText = (text) => ({ type: "text", text });
const toPrompt = (...blocks) => ({
  messages: blocks.map((content) => ({ role: "user", content })),
});

const PROMPTS = {
  test_simple_prompt: () => toPrompt(toText("Name a berry.")),
  test_prompt_with_arguments: ({ arg1, arg2 }) => toPrompt(toText(`Compare ${arg1} and ${arg2}.`)),
  test_prompt_with_embedded_resource: ({ resourceUri: uri }) =>
    toPrompt({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Open." } }),
  test_prompt_with_image: () => toPrompt(tools.test_image_content().content[0], toText("A dot.")),
  test_input_required_result_prompt() {
    const outcome = tools.test_input_required_result_elicitation();
    return typeof outcome === "string" ? toPrompt(toText(outcome)) : outcome;
  },
};
const PROMPT_ARGUMENTS = {
  test_prompt_with_arguments: ["arg1", "arg2"],
  test_prompt_with_embedded_resource: ["resourceUri"],
};

const RESOURCES = [
  { uri: "test://static-text", mimeType: "text/plain", text: "Open until six." },
  { uri: "test://static-binary", mimeType: "image/png", blob: btoa("\x89PNG") },
  { uri: "test://watched-resource", mimeType: "text/plain", text: "Unchanged." },
];

/** The handler of each method. `run` calls a function with `raisin.mcp` set for the request. */
function createHandlers(onToolsChanged) {
  let revision = 0;
  return {
    "tools/list": () => ({
      tools: [...Object.keys(tools), "test_tool_with_logging"].map((name) => ({
        name,
        description: `Revision ${revision} of ${name}.`,
        inputSchema: INPUT_SCHEMAS[name] ?? { type: "object", properties: {} },
      })),
    }),
    async "tools/call"({ name, arguments: input = {} }, { run, log }) {
      if (name === "test_trigger_tool_change") {
        revision++;
        await onToolsChanged();
        return textResult(`Revision ${revision}.`);
      }
      if (name.includes("logging")) {
        for (const data of ["Started", "Working", "Finished"]) await log(data);
        return textResult("Logged.");
      }
      try {
        const outcome = await run(() => tools[name](input));
        if (outcome.content || outcome.resultType) return outcome;
        return textResult(typeof outcome === "string" ? outcome : JSON.stringify(outcome));
      } catch (error) {
        return { ...textResult(error.message), isError: true };
      }
    },
    "prompts/list": () => ({
      prompts: Object.keys(PROMPTS).map((name) => ({
        name,
        description: `Serves the scenarios that get ${name}.`,
        arguments: PROMPT_ARGUMENTS[name]?.map((name) => ({ name, required: true })),
      })),
    }),
    "prompts/get": ({ name, arguments: input }, { run }) => run(() => PROMPTS[name](input)),
    "completion/complete": ({ argument }) => ({
      completion: { values: [`${argument.value}sley`] },
    }),
    "resources/list": () => ({
      resources: RESOURCES
        .map(({ uri, mimeType }) => ({ uri, mimeType, name: uri, description: `The ${uri}.` })),
    }),
    "resources/templates/list": () => ({
      resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "record" }],
    }),
    "resources/read"({ uri }) {
      const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
      const found = id
        ? { uri, mimeType: "application/json", text: JSON.stringify({ id }) }
        : RESOURCES.find((resource) => resource.uri === uri);
      if (found) return { contents: [found] };
      throw Object.assign(new Error("No such resource"), { code: -32602, data: { uri } });
    },
  };
}

/** `tools.js` is written for the sandbox, and its functions are synchronous. */
async function runWithRaisin(work, request, progressToken, notify) {
  const notifications = [];
  const progress = (progress, total) =>
    progressToken === undefined || notifications.push(
      notify({ method: "notifications/progress", params: { progressToken, progress, total } }),
    );
  globalThis.raisin = { mcp: { request, progress, result: (result) => result } };
  const outcome = work();
  await Promise.all(notifications);
  return outcome;
}

function createModernStack() {
  const handlers = createHandlers(() => handler.notify.toolsChanged());
  const handler = createMcpHandler(() => {
    const server = new Server(REMOTE_INFO, { capabilities: CAPABILITIES });
    for (const [method, handle] of Object.entries(handlers)) {
      server.setRequestHandler(method, ({ params }, { mcpReq }) => {
        const request = {
          clientCapabilities: mcpReq.envelope["io.modelcontextprotocol/clientCapabilities"],
          inputResponses: mcpReq.inputResponses,
          requestState: mcpReq.requestState(),
        };
        return handle(params, {
          run: (work) => runWithRaisin(work, request, mcpReq._meta?.progressToken, mcpReq.notify),
          log: (data) => mcpReq.log("info", data),
        });
      });
    }
    return server;
  }, { legacy: "reject" });
  return handler;
}

/** It sends each input request to the client during the call. */
function createLegacyStack() {
  const handlers = createHandlers(() => stack.announce());
  const stack = createSessionStack(() => {
    const server = new LegacyServer(REMOTE_INFO, { capabilities: CAPABILITIES });
    server.fallbackRequestHandler = ({ method, params }, extra) => {
      async function run(work, round = {}) {
        const request = { clientCapabilities: server.getClientCapabilities(), ...round };
        const outcome = await runWithRaisin(
          work,
          request,
          params._meta?.progressToken,
          extra.sendNotification,
        );
        if (outcome.resultType !== "input_required") return outcome;
        const inputResponses = {};
        for (const [key, inputRequest] of Object.entries(outcome.inputRequests)) {
          inputResponses[key] = await extra.sendRequest(inputRequest, ResultSchema);
        }
        return run(work, { inputResponses, requestState: outcome.requestState });
      }
      const log = (data) =>
        extra.sendNotification({
          method: "notifications/message",
          params: { level: "info", data },
        });
      return Promise.resolve(handlers[method]?.(params, { run, log }) ?? {});
    };
    return server;
  });
  return stack;
}

/** `era` is "modern" for SDK 2.x on 2026-07-28, or "older" for SDK 1.x on 2025-11-25. */
export function startFixtureRemote(era) {
  return serve({}, era === "modern" ? createModernStack : createLegacyStack);
}
