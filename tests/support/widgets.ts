import { bundle } from "./browser.ts";

/** Serves the host page on loopback, shows a call's widget in `page`, and returns its frame. */
export async function showWidget(page, options) {
  const script = await bundle(import.meta.resolve("./widget-host.js"));
  await using host = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url }) =>
      url.endsWith("/host.js")
        ? new Response(script, { headers: { "content-type": "text/javascript" } })
        : new Response('<!doctype html><script type="module" src="host.js"></script>', {
          headers: { "content-type": "text/html" },
        }),
  );
  await page.goto(`http://127.0.0.1:${host.addr.port}/`);
  await page.evaluate((options) => showTool(options), options);
  return page.frameLocator("iframe");
}
