/** Swaps a target's API key for an access token, by the steps that a client and a person take. */
import { hash } from "node:crypto";
import type { Target } from "../harness/comparison.ts";
import type { Server } from "../harness/server.ts";
import { asAdmin, REPO } from "./currant.ts";

const REDIRECT = "http://127.0.0.1/callback";
const [PASSWORD, VERIFIER] = [crypto.randomUUID(), hash("sha256", crypto.randomUUID())];

type Form = Record<string, string>;

export interface Tokens {
  access_token: string;
  refresh_token: string;
}

export async function registerClient(currant: Server): Promise<string> {
  const metadata = { redirect_uris: [REDIRECT] };
  return (await asAdmin<{ client_id: string }>(currant, "POST", "/register", metadata)).client_id;
}

export function authorizePath(client_id: string, resource: string): string {
  return `/authorize?${new URLSearchParams({
    client_id,
    response_type: "code",
    resource,
    code_challenge: hash("sha256", VERIFIER, "base64url"),
    code_challenge_method: "S256",
  })}`;
}

/** Ann's browser. It follows no redirect, and throws on an error. */
export class Browser {
  readonly #cookies = new Map<string, string>();
  #csrf = "";

  constructor(private readonly currant: Server) {}

  /** Gives the page, or where the reply leads. */
  async visit(path: string, form?: Form): Promise<string> {
    const response = await fetch(new URL(path, this.currant.origin), {
      ...form && { method: "POST", body: new URLSearchParams(form) },
      headers: { cookie: [...this.#cookies.values()].join("; ") },
      redirect: "manual",
    });
    const page = await response.text();
    if (response.status >= 400) throw new Error(`${path} gave ${page}`);
    for (const cookie of response.headers.getSetCookie()) {
      this.#cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    this.#csrf = /name="csrf" value="(.*?)"/.exec(page)?.[1] ?? this.#csrf;
    return response.headers.get("location") ?? page;
  }

  /** Sends a form of the last page that had one. */
  submit(path: string, fields: Form = {}): Promise<string> {
    return this.visit(path, { csrf: this.#csrf, repo: REPO, ...fields });
  }

  setPassword(): Promise<void> {
    return asAdmin(this.currant, "PUT", `/api/users/${REPO}/ann/password`, { password: PASSWORD });
  }

  async logIn(): Promise<void> {
    await this.visit(`/account/${REPO}`);
    await this.submit("/login", { username: "ann", password: PASSWORD });
  }

  /** Reads the consent page and allows the client. Gives the URL that carries the code. */
  async allow(authorize: string): Promise<string> {
    await this.visit(authorize);
    return this.submit(authorize, { decision: "allow" });
  }

  async redeem(client_id: string, callback: string): Promise<Tokens> {
    const code = new URL(callback).searchParams.get("code")!;
    const form = { grant_type: "authorization_code", client_id, code, code_verifier: VERIFIER };
    return JSON.parse(await this.visit("/token", form));
  }
}

export async function signedIn<T extends Target>(target: T): Promise<T> {
  const [browser, { url }] = [new Browser(target), target.endpoint];
  await browser.setPassword();
  await browser.logIn();
  const client = await registerClient(target);
  const callback = await browser.allow(authorizePath(client, url));
  const { access_token } = await browser.redeem(client, callback);
  return { ...target, endpoint: { url, headers: { Authorization: `Bearer ${access_token}` } } };
}
