/** Sends the HTTP requests of one session, with its credential and cookies, for either transport. */
import { type EgressResponse, getHeader } from "../../../platform/egress/messages.ts";
import type { Credential, UpstreamOptions } from "../../upstream.ts";
import { createHttpError, type HttpResponse } from "../error-responses.ts";
import type { RequestContext } from "../transport.ts";
import { SessionCookies } from "./cookies.ts";

export interface HttpRequest {
  method: "POST" | "GET" | "DELETE";
  /** It must be on the origin of the connection's URL, which is the default. */
  url?: URL;
  headers: Record<string, string>;
  body?: string;
  holdOpen?: boolean;
}

export class HttpSender {
  readonly url: URL;
  /** Created when the session proves stateful. All callers share a stateless one, so it has none. */
  #cookies: SessionCookies | undefined;

  constructor(
    private readonly options: UpstreamOptions,
    private readonly hooks: { isStateful?: boolean; onSend?(credential?: Credential): void } = {},
  ) {
    this.url = new URL(options.url);
    if (hooks.isStateful) this.#cookies = new SessionCookies();
  }

  /** Returns a response with a 2xx status. The caller must read or cancel its body. */
  async send(
    request: HttpRequest,
    context: RequestContext,
    mayRenew = !context.isBestEffort,
  ): Promise<HttpResponse> {
    const { options } = this;
    const { deadline, via } = context;
    const lookup = options.getCredential();
    // `race` does not observe the lookup if the deadline has already passed.
    if (lookup instanceof Promise) lookup.catch(() => {});
    const credential = lookup instanceof Promise ? await deadline.race(() => lookup) : lookup;
    const requestUrl = request.url ?? credential?.url ?? this.url;
    const headers: Record<string, string> = {
      "currant-via": via?.length ? `${via.join(",")},${options.id}` : options.id,
      ...request.headers,
      ...credential?.others,
    };
    if (credential?.header) headers[credential.header] = credential.value!;
    const cookies = this.#cookies?.getHeader(requestUrl);
    if (cookies) appendCookies(headers, cookies);
    this.hooks.onSend?.(credential);
    const received: EgressResponse = await options.egress.request(requestUrl, {
      method: request.method,
      headers,
      body: request.body,
      holdOpen: request.holdOpen,
      signal: deadline.signal,
      pauseTimeout: context.pauseTimeout,
      timeoutMs: deadline.requireRemainingMs(),
    });
    const { status, url } = received;
    const sessionId = getHeader(received, "mcp-session-id");
    if (sessionId && request.headers["mcp-method"] === "initialize") {
      this.#cookies ??= new SessionCookies();
    }
    if (received.headers["set-cookie"] && url.origin === this.url.origin) {
      await this.#cookies?.storeCookies(received);
    }
    const source = { name: url.host, credential, status, sessionId };
    const response = Object.assign(received, { source });
    if (status < 300) return response;
    // An error page may repeat the request's headers.
    if (cookies) source.credential = addSecrets(credential, cookies.match(/(?<==)[^;]+/g) ?? []);
    const error = await createHttpError(response);
    const isRenewed = status === 401 && mayRenew &&
      await deadline.race(() => options.renewCredential(credential));
    if (!isRenewed) throw error;
    return this.send(request, context, false);
  }
}

/** The credential may itself be a `Cookie` header. */
function appendCookies(headers: Record<string, string>, cookies: string): void {
  const name = Object.keys(headers).find((name) => name.toLowerCase() === "cookie") ?? "cookie";
  headers[name] = headers[name] ? `${headers[name]}; ${cookies}` : cookies;
}

/** A credential that is never sent, and with which `secrets` are redacted too. */
export function addSecrets(credential: Credential | undefined, secrets: string[]): Credential {
  const entries = secrets.map((secret, index) => [`secret-${index}`, secret]);
  return { ...credential, others: { ...credential?.others, ...Object.fromEntries(entries) } };
}
