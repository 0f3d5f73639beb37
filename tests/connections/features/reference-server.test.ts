import assert from "node:assert/strict";
import { modernClient, olderClient } from "../../support/clients.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN } from "../../support/currant.ts";
import { startReferenceServer } from "../../support/feature-remotes.ts";

/** The reference server lists some tools only to a client that has these. */
const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
const TEMPLATE = "demo://resource/dynamic/text/{resourceId}";

const TOOL_CALLS = {
  echo: { message: "hello" },
  "get-sum": { a: 2, b: 3 },
  "get-tiny-image": {},
  "get-structured-content": { location: "Chicago" },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-resource-links": { count: 2 },
  "get-resource-reference": { resourceId: 3 },
  "gzip-file-as-resource": { name: "a.gz", data: "data:text/plain,hello" },
};
const PROMPT_CALLS = {
  "simple-prompt": {},
  "args-prompt": { city: "Oslo" },
  "resource-prompt": { resourceType: "Text", resourceId: "1" },
};

/** Every listing and a result of each type, by a label that does not depend on the prefixes. */
async function collectResults(client, namePrefix, uriPrefix) {
  const results = {};
  const { tools } = await client.listTools();
  for (const tool of tools) results[`tool ${tool.name.slice(namePrefix.length)}`] = tool;
  for (const [name, args] of Object.entries(TOOL_CALLS)) {
    results[name] = await client.callTool({ name: namePrefix + name, arguments: args });
  }
  for (const [name, args] of Object.entries(PROMPT_CALLS)) {
    results[name] = await client.getPrompt({ name: namePrefix + name, arguments: args });
  }
  results.prompts = await client.listPrompts();
  results.templates = await client.listResourceTemplates();
  // It includes the file that the gzip tool added to this caller's session.
  results.resources = await client.listResources();
  const uris = [
    ...results.resources.resources.map(({ uri }) => uri),
    uriPrefix + TEMPLATE.replace("{resourceId}", "7"),
  ];
  for (const uri of uris) results[uri.slice(uriPrefix.length)] = await client.readResource({ uri });
  results.promptCompletion = await client.complete({
    ref: { type: "ref/prompt", name: `${namePrefix}completable-prompt` },
    argument: { name: "name", value: "" },
    context: { arguments: { department: "Sales" } },
  });
  results.templateCompletion = await client.complete({
    ref: { type: "ref/resource", uri: uriPrefix + TEMPLATE },
    argument: { name: "resourceId", value: "5" },
  });
  results.error = await client.getPrompt({ name: `${namePrefix}args-prompt` })
    .catch(({ code }) => code);
  return results;
}

/** Removes the prefixes, the time of day, and the members that only one revision has. */
function normalize(results, omittedKeys) {
  const text = JSON.stringify(
    results,
    (key, value) => omittedKeys.includes(key) ? undefined : value,
  );
  return JSON.parse(
    text.replace(/"ref__|"currant:\/\/ref\//g, '"').replace(/created at [^"]*/g, "created"),
  );
}

for (const prefix of [true, false]) {
  Deno.test(`the reference server differs only by prefix, with prefix: ${prefix}`, async () => {
    await using remote = startReferenceServer();
    await using app = await startGateway();
    await app.connect("ref", remote);
    const entry = { slug: "ref", prompts: true, resources: true, prefix };
    const url = await app.server("all", { connections: [entry] });
    await using direct = await olderClient(remote.url, null, { capabilities: CAPABILITIES });
    const expected = await collectResults(direct, "", "");
    assert.equal(expected.prompts.prompts.length, 4);
    assert.equal(expected.resources.resources.length, 8);

    const prefixes = prefix ? ["ref__", "currant://ref/"] : ["", ""];
    for (
      const [connect, omittedKeys] of [
        [olderClient, []],
        [modernClient, ["execution", "ttlMs", "cacheScope", "_meta"]],
      ]
    ) {
      await using client = await connect(url, ADMIN_TOKEN, { capabilities: CAPABILITIES });
      const actual = await collectResults(client, ...prefixes);
      assert.deepEqual(normalize(actual, omittedKeys), normalize(expected, omittedKeys));
      const uris = JSON.stringify(actual).match(/(?<="uri(Template)?":")[^"]*/g);
      assert.deepEqual(uris.filter((uri) => !uri.startsWith(`${prefixes[1]}demo://`)), []);
    }
  });
}
