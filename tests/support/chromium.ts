import type { Browser } from "playwright-core";
import { findProgram } from "./programs.ts";

export const CHROMIUM = findProgram("chromium", "chromium-browser", "google-chrome");

/** Left to itself, Chromium calls Google at every start. With these it can reach only loopback. */
const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

export async function launchChromium(): Promise<Browser> {
  if (!CHROMIUM) throw new Error("Chromium is not on PATH. Get it with: apt-get install chromium");
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: CHROMIUM, args: OFFLINE });
}
