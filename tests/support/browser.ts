import { fileURLToPath } from "node:url";
import { CHROMIUM, launchChromium } from "./chromium.ts";
import { testsNeeding } from "./programs.ts";

/** `Deno.test`, for a test that needs Chromium. */
export const browserTest = testsNeeding(CHROMIUM, "chromium", "apt-get install chromium");

/**
 * A Playwright page in a browser of its own. `page.errors` collects uncaught exceptions. `options`
 * are those of a Playwright context, such as `colorScheme`. Use it with `await using`.
 */
export async function openPage(options = {}) {
  const browser = await launchChromium();
  const page = await browser.newPage(options);
  page.setDefaultTimeout(20_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  return Object.assign(page, { errors, [Symbol.asyncDispose]: () => browser.close() });
}

/** One script for a browser, of the module at `url` and all that it imports. */
export async function bundle(url) {
  const config = fileURLToPath(new URL("../../deno.json", import.meta.url));
  const args = ["bundle", "--quiet", "--platform", "browser", "--config", config, url];
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), { args }).output();
  if (success) return new TextDecoder().decode(stdout);
  throw new Error(`Cannot bundle ${url}: ${new TextDecoder().decode(stderr)}`);
}
