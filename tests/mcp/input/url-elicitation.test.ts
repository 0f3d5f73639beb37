import assert from "node:assert/strict";
import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN } from "../../support/currant.ts";
import { connectAnsweringClient, openSession } from "../../support/input.ts";
import { remoteTool, startRemote, textResult } from "../../support/remotes.ts";

Deno.test("a remote's error -32042 reaches each client in the form that it has", async () => {
  const page = { mode: "url", message: "Sign in.", url: "https://id.example", elicitationId: "e1" };
  let isSignedIn = false;
  function run() {
    if (!isSignedIn) throw new UrlElicitationRequiredError([page]);
    return textResult("done");
  }
  await using remote = startRemote({ era: "older", tools: [remoteTool("pay", { run })] });
  await using app = await startGateway();
  await app.connect("crm", remote);
  const url = await app.server("hub", { connections: ["crm"] });

  const [{ error }] = await (await openSession(url, ADMIN_TOKEN)).call("crm__pay");
  assert.deepEqual([error.code, error.data.elicitations], [-32042, [
    { ...page, message: "[crm] Sign in.", _meta: { "currant/connection": "crm" } },
  ]]);
  const basic = await openSession(url, ADMIN_TOKEN, { protocolVersion: "2025-06-18" });
  const [{ result }] = await basic.call("crm__pay");
  assert.match(result.content[0].text, /\[crm\] Sign in\. Open https:\/\/id\.example$/);

  const actions = ["decline", "accept"];
  await using client = await connectAnsweringClient("modern", url, ADMIN_TOKEN, () => {
    isSignedIn = actions[0] === "accept";
    return { action: actions.shift() };
  });
  assert.equal((await client.callTool({ name: "crm__pay" })).isError, true);
  assert.equal((await client.callTool({ name: "crm__pay" })).content[0].text, "done");
});
