export const LOOPBACK: readonly string[] = ["localhost", "127.0.0.1", "[::1]"];

/** Schemes that a browser handles itself, and so no app can own. */
const BROWSER_SCHEMES =
  /^(javascript|vbscript|data|file|filesystem|blob|about|view-source|ftp|wss?|intent):$/;

/** Schemes that open a web site, and would pass it off as an app on the device. */
const LAUNCHER_SCHEMES = /^(web\+|x-safari-|microsoft-edge|googlechrome|firefox)/;

export function isLoopback(url: URL): boolean {
  return url.protocol === "http:" && LOOPBACK.includes(url.hostname);
}

/** Whether a redirect stays on the user's device: loopback, or an app's own scheme. */
export function isOnDevice(uri: string): boolean {
  return new URL(uri).protocol !== "https:";
}

/** Why a client may not register this redirect URI, if it may not. */
export function redirectFault(uri: string): string | undefined {
  const url = /^[!-~]+$/.test(uri) ? URL.parse(uri) : null;
  if (!url) return "Not an absolute URI";
  if (uri.includes("#") || url.username || url.password) {
    return "Must have no fragment or user name";
  }
  if (BROWSER_SCHEMES.test(url.protocol) || LAUNCHER_SCHEMES.test(url.protocol)) {
    return `The scheme ${url.protocol} is not allowed`;
  }
  if (url.protocol === "http:" && !isLoopback(url)) {
    return "Plain http is only for loopback addresses";
  }
}

function withoutPort(uri: string): string {
  return uri.replace(/^(http:\/\/(?:\[::1\]|[^/:?]+))(?::\d+)?/, "$1");
}

/** An exact match, but for the port on loopback, which an app picks as it starts (RFC 8252). */
export function isRegistered(uri: string, registered: readonly string[]): boolean {
  if (redirectFault(uri)) return false;
  return registered.includes(uri) ||
    (isLoopback(new URL(uri)) && registered.map(withoutPort).includes(withoutPort(uri)));
}
