import type { DiscoveryReport } from "../../../connections/replies.ts";
import { api } from "../api.ts";

const CLOSED_CHECK_MS = 500;

/** The callback page's message, or undefined once the popup is gone or out of reach. */
function resultOf(popup: Window): Promise<{ error?: string } | undefined> {
  const done = new AbortController();
  return new Promise<{ error?: string } | undefined>((resolve) => {
    addEventListener("message", ({ origin, source, data }) => {
      const ours = origin === location.origin && (source ?? popup) === popup;
      if (ours && data?.type === "raisin-oauth-result") resolve(data);
    }, { signal: done.signal });
    // The popup closes itself as it reports, so its message is given time to arrive.
    const timer = setInterval(
      () => popup.closed && setTimeout(resolve, CLOSED_CHECK_MS),
      CLOSED_CHECK_MS,
    );
    done.signal.onabort = () => clearInterval(timer);
  }).finally(() => done.abort());
}

/**
 * Discovers the remote's authorization server unless `hasClient`, and has the person sign in there.
 * False if no result came back: the connection's live state then tells how it went.
 */
export async function signInByPopup(url: string, hasClient: boolean): Promise<boolean> {
  // Opened at once, as a browser allows a popup only straight after a click.
  const popup = open("", "_blank", "popup,width=560,height=720");
  if (!popup) throw new Error("The browser blocked the popup. Allow popups for this page.");
  try {
    const found = hasClient ? undefined : await api.post<DiscoveryReport>(`${url}/oauth/discover`);
    if (found?.message) throw new Error(found.message);
    const { auth_url } = await api.post<{ auth_url: string }>(`${url}/oauth/start`)
      .catch((error) => {
        // A remote that lists its tools to anyone may still require a token to call them.
        if (found?.requires_auth !== false) throw error;
        throw new Error(
          `The remote lists its tools without a sign-in. If it needs none, choose None under Settings. ${error.message}`,
        );
      });
    popup.location.href = auth_url;
  } catch (error) {
    popup.close();
    throw error;
  }
  const result = await resultOf(popup);
  if (result?.error) throw new Error(result.error);
  return result !== undefined;
}
