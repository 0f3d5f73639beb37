import assert from "node:assert/strict";
import { startCurrant } from "../support/currant.ts";
import { archiveOf, MANIFEST, nodeFile } from "../support/packages.ts";

const ROUTE = "/api/packages/shop";
const FILES = { ...MANIFEST, "content/products/mug.yaml": nodeFile("t:Item", { price: 1 }) };

Deno.test("an admin installs an archive in the mode that they name", async () => {
  await using app = await startCurrant();
  const report = await app.ok("POST", ROUTE, archiveOf(FILES));
  assert.deepEqual([report.name, report.mode, report.created], ["shop", "sync", 1]);
  await app.patch("products", "/mug", { price: 2 });
  assert.equal((await app.ok("POST", `${ROUTE}?mode=&branch=`, archiveOf(FILES))).kept, 1);
  assert.equal((await app.ok("POST", `${ROUTE}?mode=overwrite`, archiveOf(FILES))).updated, 1);
});

Deno.test("a refused install names its cause and changes nothing", async () => {
  await using app = await startCurrant({ limits: { max_upload_bytes: 2000 } });
  const key = await app.userWith("ann", [{ operations: ["create", "read"] }]);
  const good = archiveOf(FILES);
  for (
    const [path, body, token, status, pattern] of [
      [ROUTE, good, null, 401, /Bearer/],
      [ROUTE, good, key, 403, /admin/],
      ["/api/packages/other", good, undefined, 404, /no repository/],
      [`${ROUTE}?branch=draft`, good, undefined, 404, /no branch/],
      [`${ROUTE}?mode=synk`, good, undefined, 400, /Did you mean "sync"/],
      [ROUTE, "not an archive", undefined, 400, /ZIP/],
      [ROUTE, new Uint8Array(3000), undefined, 413, /limit/],
      [ROUTE, archiveOf({ ...FILES, "content/w/a.yaml": "a: [" }), undefined, 400, /a.yaml:1: /],
    ]
  ) {
    const reply = await app.request("POST", path, body, token);
    assert.equal(reply.status, status, reply.text);
    assert.match(reply.body.message, pattern);
  }
  assert.equal((await app.request("GET", app.nodeUrl("products", "/mug"))).status, 404);
});
