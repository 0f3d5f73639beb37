export type EgressReason =
  /** The policy forbids the URL or an address that it resolves to. */
  | "refused"
  /** The request cannot be sent as given, such as with a line break in a header. */
  | "invalid"
  | "dns"
  | "connect"
  | "reset"
  | "tls"
  | "timeout"
  | "too_large"
  /** The reply waited too long for memory. The remote is not at fault. */
  | "busy"
  | "redirect"
  /** The reply is not HTTP, or its body cannot be decompressed. */
  | "protocol"
  /** The caller's signal fired, or the client was closed. */
  | "aborted";

/** The message names a host at most: a URL's path, query and userinfo can all hold secrets. */
export class EgressError extends Error {
  override readonly name = "EgressError";

  constructor(readonly reason: EgressReason, message: string) {
    super(message);
  }
}

const CAUSES: [pattern: RegExp, reason: EgressReason, text: string][] = [
  [/^UND_ERR_(INVALID_ARG|NOT_SUPPORTED)/, "invalid", "its method or a header is not valid"],
  [/TIMEOUT|ETIMEDOUT/, "timeout", "no connection was made in time"],
  [/^E(CONNREFUSED|(HOST|NET)(UNREACH|DOWN)|ADDRNOTAVAIL|MFILE)/, "connect", "cannot connect"],
  [/CERT|TLS|SSL|SIGNATURE|ISSUER|EPROTO/i, "tls", "the TLS handshake failed"],
  [/OVERFLOW/, "too_large", "the reply's headers are too large"],
  [/^(HPE_|Z_|ERR__ERROR)|HTTPParserError/, "protocol", "the reply is malformed"],
];

/** undici reports the status of a proxy that rejects a request only in its message. */
const PROXY_REJECTION = /^Proxy (?:response|Authentication Required) \((\d{3})\)/;

/** Keeps only the code of a library's error, whose text may repeat what was sent. */
export function asEgressError(error: unknown, host: string): EgressError {
  if (error instanceof EgressError) return error;
  const { code, name, message } = error as NodeJS.ErrnoException;
  const proxyStatus = PROXY_REJECTION.exec(message)?.[1];
  if (proxyStatus) {
    const text = `The request to ${host} failed: the proxy answered HTTP ${proxyStatus}`;
    return new EgressError(Number(proxyStatus) < 500 ? "refused" : "connect", text);
  }
  const evidence = `${code ?? `${name} ${message}`} ${name}`;
  const [, reason, text] = CAUSES.find(([pattern]) => pattern.test(evidence)) ??
    [undefined, "reset", "the connection was closed"];
  const detail = code ? ` (${code})` : "";
  return new EgressError(reason, `The request to ${host} failed: ${text}${detail}`);
}
