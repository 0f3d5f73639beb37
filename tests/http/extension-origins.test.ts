import assert from "node:assert/strict";
import { resolveConfig } from "../../src/platform/config.ts";
import { ADMIN_TOKEN, startCurrant } from "../support/currant.ts";

Deno.test("allowed_origins takes the origin of a browser extension or a desktop application", async () => {
  const allowed_origins = [
    "chrome-extension://abcdef/",
    "safari-web-extension://AB-12",
    "moz-extension://*",
  ];
  await using shop = await startCurrant({ server: { allowed_origins } });
  await shop.server("s");
  const sendFrom = (origin) => shop.rpc("s", "tools/list", {}, ADMIN_TOKEN, { origin });
  for (
    const origin of [
      "chrome-extension://abcdef",
      "safari-web-extension://AB-12",
      "moz-extension://c3",
    ]
  ) {
    const { status, headers } = await sendFrom(origin);
    assert.deepEqual([status, headers.get("access-control-allow-origin")], [200, origin]);
  }
  for (const origin of ["chrome-extension://other", "https://abcdef", "null"]) {
    assert.equal((await sendFrom(origin)).status, 403);
  }
});

Deno.test("allowed_origins rejects a value that names no origin, or every web site", () => {
  for (const entry of ["null", "*", "https://*", "file:///page.html", "localhost:3000"]) {
    assert.throws(
      () => resolveConfig({ server: { allowed_origins: [entry] } }),
      /Expected an origin/,
    );
  }
});
