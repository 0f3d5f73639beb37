import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { createGatewayProject, createNpmEntry } from "../../support/client-files.ts";
import { modernClient, olderClient } from "../../support/clients.ts";

const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
const SDKS = { "SDK 1.x": olderClient, "SDK 2.x": modernClient };
const TOOL_CALLS = [
  ["echo", { message: "hello" }],
  ["get-sum", { a: 1, b: 2 }],
  ["get-annotated-message", { messageType: "error", includeImage: true }],
  ["get-tiny-image", {}],
  ["get-structured-content", { location: "Chicago" }],
  ["get-resource-links", { count: 2 }],
  ["get-resource-reference", { resourceType: "Text", resourceId: 3 }],
  ["trigger-long-running-operation", { duration: 0.02, steps: 2 }],
  ["get-roots-list", {}],
  ["trigger-elicitation-request", {}],
  ["trigger-sampling-request", { prompt: "Name a fruit", maxTokens: 5 }],
];
const PROMPT_REQUESTS = [
  ["simple-prompt", undefined],
  ["args-prompt", { city: "Oslo" }],
  ["completable-prompt", { department: "Sales", name: "Eve" }],
  ["resource-prompt", { resourceType: "Text", resourceId: "1" }],
];

/** Answers the server's requests, and returns the list in which they are recorded. */
function answerRequests(client, rootUri) {
  const requests = [];
  const handlers = [
    [ElicitRequestSchema, { action: "accept", content: { name: "Ann" } }],
    [CreateMessageRequestSchema, {
      role: "assistant",
      model: "m",
      content: { type: "text", text: "Fig" },
    }],
    [ListRootsRequestSchema, { roots: [{ uri: rootUri }] }],
  ];
  for (const [schema, result] of handlers) {
    const method = schema.shape.method.value;
    client.setRequestHandler(client instanceof Client ? schema : method, ({ params }) => {
      if (method !== "roots/list") requests.push({ method, ...params, _meta: undefined });
      return result;
    });
  }
  return requests;
}

/** Everything that the reference server offers, requested under the given prefixes. */
async function exerciseReferenceServer(client, namePrefix, uriPrefix) {
  const requests = answerRequests(client, "file:///project");
  const filterOwn = (items, key, prefix) =>
    items.filter((item) => item[key].startsWith(prefix)).sort((a, b) => a[key] < b[key] ? -1 : 1);
  const { resourceTemplates } = await client.listResourceTemplates();
  const report = {
    tools: filterOwn((await client.listTools()).tools, "name", namePrefix),
    prompts: filterOwn((await client.listPrompts()).prompts, "name", namePrefix),
    resources: filterOwn((await client.listResources()).resources, "uri", uriPrefix),
    templates: filterOwn(resourceTemplates, "uriTemplate", uriPrefix),
  };
  for (const [name, args] of TOOL_CALLS) {
    report[name] = await client.callTool({ name: namePrefix + name, arguments: args });
    assert.ok(!report[name].isError, JSON.stringify(report[name]));
  }
  for (const [name, args] of PROMPT_REQUESTS) {
    report[name] = await client.getPrompt({ name: namePrefix + name, arguments: args });
  }
  const link = report["get-resource-links"].content.findLast(({ uri }) => uri);
  report.contents = await Promise.all(
    [...report.resources, link].map(async ({ uri }) =>
      (await client.readResource({ uri })).contents
    ),
  );
  report.promptCompletion = await client.complete({
    ref: { type: "ref/prompt", name: `${namePrefix}completable-prompt` },
    argument: { name: "name", value: "" },
    context: { arguments: { department: "Sales" } },
  });
  report.templateCompletion = await client.complete({
    ref: { type: "ref/resource", uri: report.templates[0].uriTemplate },
    argument: { name: "resourceId", value: "7" },
  });
  return { ...report, requests };
}

/** Removes the prefixes of names, URIs and questions, and the clock time in dynamic resources. */
function normalize(report) {
  const text = JSON.stringify(report)
    .replace(/everything__|\[everything\] |currant:\/\/everything\//g, "")
    .replace(/\d+:\d\d:\d\d\s[AP]M/g, "TIME");
  return JSON.parse(text);
}

Deno.test("four servers from npm work from one client file", async (test) => {
  await using project = await createGatewayProject();
  project.writeFile("files/note.txt", "Hello");
  const privateFile = project.writeFile("private/note.txt", "Private");
  const memoryFile = join(project.directory, "memory.jsonl");
  project.writeEntries({
    everything: createNpmEntry("everything"),
    filesystem: createNpmEntry("filesystem", "./files"),
    memory: {
      ...createNpmEntry("memory"),
      env: { MEMORY_FILE_PATH: "${workspaceFolder}/memory.jsonl" },
    },
    "sequential-thinking": createNpmEntry("sequential-thinking"),
  });
  await using app = await project.serve();
  const token = await app.user("ann");

  const direct = new Client({ name: "direct", version: "1" }, { capabilities: CAPABILITIES });
  const { DENO_DIR } = Deno.env.toObject();
  const env = DENO_DIR && { DENO_DIR };
  await direct.connect(
    new StdioClientTransport({ ...createNpmEntry("everything"), env, stderr: "ignore" }),
  );
  const expected = normalize(
    await exerciseReferenceServer(direct, "", "").finally(() => direct.close()),
  );
  assert.deepEqual(
    [expected.prompts, expected.resources, expected.templates, expected.requests].map((
      { length },
    ) => length),
    [4, 7, 2, 2],
  );

  for (const [sdk, connect] of Object.entries(SDKS)) {
    await test.step(`${sdk}: the reference server differs only by prefix`, async () => {
      await using client = await connect(app.gatewayUrl, token, { capabilities: CAPABILITIES });
      const report = await exerciseReferenceServer(client, "everything__", "currant://everything/");
      // A tool has no `execution` member on 2026-07-28.
      const tools = expected.tools.map(({ execution: _, ...tool }) => tool);
      assert.deepEqual(normalize(report), {
        ...expected,
        ...connect === modernClient && { tools },
      });
    });

    await test.step(`${sdk}: filesystem, memory and sequential-thinking`, async () => {
      await using client = await connect(app.gatewayUrl, token, { capabilities: CAPABILITIES });
      answerRequests(client, "file:///");
      const call = (name, args) => client.callTool({ name, arguments: args });
      const path = join(project.directory, "files/note.txt");
      assert.ok(!(await call("filesystem__write-file", { path, content: sdk })).isError);
      const { structuredContent } = await call("filesystem__read-text-file", { path });
      assert.deepEqual([structuredContent.content, readFileSync(path, "utf8")], [sdk, sdk]);
      // The server replaces its directories with the client's roots, if it is given any.
      assert.ok((await call("filesystem__read-text-file", { path: privateFile })).isError);

      const entities = [{ name: sdk, entityType: "client", observations: ["connected"] }];
      await call("memory__create-entities", { entities });
      const found = await call("memory__open-nodes", { names: [sdk] });
      assert.deepEqual(found.structuredContent.entities, entities);
      assert.ok(readFileSync(memoryFile, "utf8").includes(sdk));

      const thought = { thought: sdk, thoughtNumber: 1, totalThoughts: 2, nextThoughtNeeded: true };
      const result = await call("sequential-thinking__sequentialthinking", thought);
      assert.equal(result.structuredContent.totalThoughts, 2);
    });
  }
});
