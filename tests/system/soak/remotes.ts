/** Three remote servers, whose tool `read` notes every call that it runs. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Dice } from "./random.ts";
import type { Findings } from "./findings.ts";
import { fillerFor, type Order } from "./payloads.ts";

interface SdkRemote extends AsyncDisposable {
  url: string;
  start(): void;
  stop(): Promise<void>;
  announce(): unknown;
  requests: unknown[];
}

interface OAuthRemote extends AsyncDisposable {
  url: string;
  auth: { grantOf(token?: string): unknown; expireAccessTokens(): void };
}

/** What is used of the tests' servers. They have no types, so the checker is kept out of them. */
interface TestServers {
  startRemote(options: object): SdkRemote;
  remoteTool(name: string, rest: object): object;
  textResult(text: string): object;
  startOAuthRemote(quirks: object, authQuirks: object): OAuthRemote;
  consent(authUrl: string): Promise<URL>;
}

const support = (file: string): string => import.meta.resolve(`../../support/${file}`);
const servers: TestServers = {
  ...await import(support("remotes.ts")),
  ...await import(support("oauth-remote.ts")),
};
export const { consent } = servers;

export const REMOTE_SLUGS = ["modern", "older", "vault"];
const TOKEN_SECS = 20;
const SLOWEST_CALL_MS = 150;
const LONGEST_OUTAGE_MS = 3000;

export interface Remotes extends AsyncDisposable {
  urls: Record<string, string>;
  /** Drops one remote's sockets and sessions, with calls under way, and brings it back. */
  flap(): Promise<void>;
  announceTools(): Promise<void>;
  expireTokens(): void;
}

export function startRemotes(dice: Dice, findings: Findings): Remotes {
  const seen = new Set<string>();
  async function run(order: Order): Promise<object> {
    const { nonce } = order;
    if (seen.has(nonce)) findings.fault("remote calls run twice", nonce);
    seen.add(nonce);
    await sleep(dice.below(SLOWEST_CALL_MS));
    return servers.textResult(JSON.stringify({ nonce, filler: fillerFor(order) }));
  }

  /** Now and then it fails after the tool has run, which is when a retry would do harm. */
  async function intercept(request: Request): Promise<Response | undefined> {
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    if (request.headers.get("mcp-method") !== "tools/call" || !vault.auth.grantOf(token)) return;
    // A client that gives up may take the body with it.
    const { id, params } = await request.json().catch(() => ({}));
    if (!params) return new Response(null, { status: 400 });
    const result = await run(params.arguments);
    if (dice.below(100) === 0) return new Response("Bad gateway", { status: 502 });
    return Response.json({ jsonrpc: "2.0", id, result });
  }

  const tools = [servers.remoteTool("read", { run })];
  const [modern, older] = ["modern", "older"].map((era) => servers.startRemote({ era, tools }));
  const vault = servers.startOAuthRemote({ intercept }, { tokens: { expires_in: TOKEN_SECS } });
  return {
    urls: { modern: modern.url, older: older.url, vault: vault.url },
    async flap(): Promise<void> {
      const remote = dice.pick([modern, older]);
      await remote.stop();
      remote.requests.length = 0;
      await sleep(dice.below(LONGEST_OUTAGE_MS));
      remote.start();
    },
    announceTools: async () => void await dice.pick([modern, older]).announce(),
    expireTokens: () => vault.auth.expireAccessTokens(),
    async [Symbol.asyncDispose](): Promise<void> {
      for (const remote of [modern, older, vault]) await remote[Symbol.asyncDispose]();
    },
  };
}
