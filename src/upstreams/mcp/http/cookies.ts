/** The cookies of one session, with which a load balancer routes it to the server that holds it. */
import type { CookieJar } from "tough-cookie";
import type { EgressResponse } from "../../../platform/egress/messages.ts";

/** What RFC 6265, section 6.1 requires of a client for one domain. Further cookies are ignored. */
const MAX_COOKIE_COUNT = 50;
const MAX_COOKIE_LENGTH = 4096;

export class SessionCookies {
  #jar: CookieJar | undefined;
  /** Identifies each stored cookie by its name, domain and path. */
  readonly #cookieIds = new Set<string>();

  /** The `Cookie` header for a request to `url`, or an empty string. */
  getHeader(url: URL): string {
    return this.#jar?.getCookieStringSync(url.href) ?? "";
  }

  async storeCookies({ headers, url }: EgressResponse): Promise<void> {
    const { Cookie, CookieJar } = await import("tough-cookie");
    this.#jar ??= new CookieJar(undefined, { rejectPublicSuffixes: false });
    for (const header of [headers["set-cookie"] ?? []].flat()) {
      const cookie = header.length <= MAX_COOKIE_LENGTH && Cookie.parse(header);
      if (!cookie) continue;
      const id = [cookie.key, cookie.domain, cookie.path ?? url.pathname].join(";");
      if (this.#cookieIds.size >= MAX_COOKIE_COUNT && !this.#cookieIds.has(id)) continue;
      this.#cookieIds.add(id);
      this.#jar.setCookieSync(cookie, url.href, { ignoreError: true });
    }
  }
}
