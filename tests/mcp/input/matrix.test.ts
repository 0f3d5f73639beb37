import assert from "node:assert/strict";
import { brief, entriesOf } from "../../support/audit.ts";
import { until } from "../../support/currant.ts";
import {
  ACCEPTED,
  callRound,
  connectAnsweringClient,
  createForm,
  FORM,
  parseResponses,
  ROOTS,
  SAMPLING,
  startAskingGateway,
} from "../../support/input.ts";
import { ERAS } from "../../support/remotes.ts";

const RESPONSES = {
  [FORM.method]: ACCEPTED,
  [SAMPLING.method]: { role: "assistant", model: "m", content: { type: "text", text: "four" } },
  [ROOTS.method]: { roots: [{ uri: "file:///project" }] },
};
const TOOLS = [["older__ask", "older"], ["modern__ask", "modern"], ["ask", undefined]];

Deno.test("input requests between every client and tool", async (t) => {
  await using gateway = await startAskingGateway();
  const { app, url, ann, bob } = gateway;

  await t.step("a sampling request to a 2026 client names its connection", async () => {
    for (const [name, connection] of TOOLS) {
      const { result } = await callRound(url, ann, {
        name,
        arguments: { rounds: [{ sample: SAMPLING }] },
      });
      const [{ params }] = Object.values(result.inputRequests);
      assert.equal(params._meta?.["currant/connection"], connection);
    }
  });

  for (const era of ERAS) {
    for (const [name, connection] of TOOLS) {
      await t.step(`the ${era} client answers all three kinds from ${name}`, async () => {
        const requests = [];
        await using client = await connectAnsweringClient(era, url, ann, (request) => {
          requests.push(request);
          return RESPONSES[request.method];
        });
        const rounds = [{ form: FORM }, { sample: SAMPLING, roots: ROOTS }];
        const result = await client.callTool({ name, arguments: { rounds } });
        assert.deepEqual(parseResponses(result), [
          { form: ACCEPTED },
          { sample: RESPONSES[SAMPLING.method], roots: RESPONSES[ROOTS.method] },
        ]);
        assert.equal(requests[0].params.message, connection ? `[${connection}] Name?` : "Name?");
        // The 2.x client drops a sampling request's `_meta` before it calls the handler.
        const intact = requests.filter(({ method }) =>
          era === "older" || method !== SAMPLING.method
        );
        for (const { params } of intact) {
          assert.equal(params._meta?.["currant/connection"], connection);
        }
      });

      await t.step(`the ${era} client accepts a URL from ${name}`, async () => {
        const params = { mode: "url", message: "Pay", url: "https://pay.example/1" };
        if (connection === "older") params.elicitationId = "payment-1";
        let received;
        await using client = await connectAnsweringClient(era, url, ann, (request) => {
          received = request.params;
          return { action: "accept" };
        });
        const rounds = [{ pay: { method: FORM.method, params } }];
        const result = await client.callTool({ name, arguments: { rounds } });
        assert.deepEqual(parseResponses(result), [{ pay: { action: "accept" } }]);
        assert.deepEqual([received.url, "elicitationId" in received], [
          params.url,
          era === "older",
        ]);
      });

      await t.step(`concurrent calls of two ${era} clients to ${name} stay apart`, async () => {
        await Promise.all(
          Object.entries({ ann, bob }).map(async ([user, token]) => {
            await using client = await connectAnsweringClient(era, url, token, ({ params }) => ({
              action: "accept",
              content: { name: `${user} ${params.message.split(" ").at(-1)}` },
            }));
            await Promise.all(Array.from({ length: 5 }, async (_, index) => {
              const rounds = [{ form: createForm(`${user}-${index}`) }];
              const [{ form }] = parseResponses(
                await client.callTool({ name, arguments: { rounds } }),
              );
              assert.equal(form.content.name, `${user} ${user}-${index}`);
            }));
          }),
        );
      });

      await t.step(
        `the ${era} client's answers to ${name} are audited without content`,
        async () => {
          const user = `${era}-${name}`;
          const responses = [{ action: "accept", content: { name: "Zebra" } }, {
            action: "decline",
          }];
          const respond = () => responses.shift();
          await using client = await connectAnsweringClient(
            era,
            url,
            await app.user(user),
            respond,
          );
          await client.callTool({ name, arguments: { rounds: [{ form: FORM }, { form: FORM }] } });
          const entries = await until(async () => {
            const found = await entriesOf(app, { user, kind: "input" });
            return found.length === 4 && found;
          });
          assert.deepEqual(entries.map(brief).sort(), [
            `${user} input elicitation/create ok`,
            `${user} input elicitation/create ok`,
            `${user} input elicitation/create response denied`,
            `${user} input elicitation/create response ok`,
          ]);
          assert.ok(entries.every(({ target }) => target === name));
          assert.doesNotMatch(JSON.stringify(await entriesOf(app, { user })), /Zebra/);
        },
      );
    }
  }
});
