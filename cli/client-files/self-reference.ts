/** A user adds the gateway to their client, and so to the very file that the gateway is made from. */
import type { PlannedEntry } from "../../src/connections/import/plan.ts";

const LOCAL_HOST = /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

function getEndpointKey({ hostname, port, pathname }: URL): string {
  return `${hostname.replace(LOCAL_HOST, "localhost")}:${port}${pathname.replace(/\/$/, "")}`;
}

/**
 * Skips each entry that names one of `gatewayUrls`, even in a command's arguments. Under any other
 * name, the `Currant-Via` header makes its discovery fail.
 */
export function skipSelfReferences(entries: PlannedEntry[], gatewayUrls: string[]): PlannedEntry[] {
  const ownKeys = new Set(gatewayUrls.map((url) => getEndpointKey(new URL(url))));
  return entries.map((planned) => {
    const text = JSON.stringify([planned.entry.settings, planned.draft?.settings.url]);
    const urls = (text.match(/https?:\/\/[^\s"'\\]+/g) ?? []).flatMap((url) =>
      URL.parse(url) ?? []
    );
    return urls.some((url) => ownKeys.has(getEndpointKey(url)))
      ? { ...planned, draft: undefined, reason: "It is this gateway." }
      : planned;
  });
}
