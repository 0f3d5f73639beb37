import assert from "node:assert/strict";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { entriesOf } from "../../support/audit.ts";
import { startGateway } from "../../support/connections.ts";
import { ADMIN_TOKEN, until } from "../../support/currant.ts";
import { ACCEPTED, connectAnsweringClient, FORM, parseResponses } from "../../support/input.ts";
import { ERAS, remoteTool, startRemote, textResult } from "../../support/remotes.ts";

for (const era of ERAS) {
  Deno.test(`an answer is delivered after the call that carried its request has ended (${era})`, async () => {
    const [started, released] = [Promise.withResolvers(), Promise.withResolvers()];
    function wait() {
      started.resolve();
      return released.promise.then(() => textResult("waited"));
    }
    // `server.request` names no call, so the request goes out with the oldest one.
    const ask = async (_, { server }) =>
      textResult(JSON.stringify(await server.request(FORM, ResultSchema)));
    const tools = [remoteTool("wait", { run: wait }), remoteTool("ask", { run: ask })];
    await using remote = startRemote({ era: "older", tools });
    await using app = await startGateway();
    await app.connect("crm", remote);
    const url = await app.server("hub", { connections: ["crm"] });
    await using client = await connectAnsweringClient(era, url, ADMIN_TOKEN, async () => {
      released.resolve();
      await until(async () => (await entriesOf(app, { name: "crm__wait" })).length === 1);
      return ACCEPTED;
    });

    const waiting = client.callTool({ name: "crm__wait" });
    await started.promise;
    assert.deepEqual(parseResponses(await client.callTool({ name: "crm__ask" })), ACCEPTED);
    assert.equal((await waiting).content[0].text, "waited");
  });
}
