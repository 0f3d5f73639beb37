/** What clients and admins do. Each piece says whether it succeeded, and throws if it must have. */
import { headersFor, requestBody } from "../../../bench/harness/calls.ts";
import { CONNECTIONS } from "../../../bench/targets/currant-gateway.ts";
import { nodeUrl, REPO } from "../../../bench/targets/currant.ts";
import type { Dice } from "./random.ts";
import type { Ledger } from "./ledger.ts";
import { type Life, MCP_PATH } from "./server-run.ts";
import { fillerFor, orderFrom } from "./payloads.ts";
import { FUNCTIONS, SLUGS, WORKSPACE } from "./site.ts";

const LONGEST_STREAM_MS = 8000;
const KEY_LIFE_MS = 4000;
const STREAM_ENDS_WITHIN_MS = 30_000;

/** Counted apart, though they are among the calls to remotes. */
export const LARGE_RESULTS = "large results";

export interface Work {
  name: string;
  /** Its share of the mix. */
  weight: number;
  run(life: Life, dice: Dice): Promise<boolean>;
}

async function callRemote(life: Life, dice: Dice, tool: string, slug?: string): Promise<boolean> {
  const order = orderFrom(dice);
  if (order.bytes > 0) life.findings.count(`${LARGE_RESULTS} tried`);
  const { failed, text } = await life.call(tool, { ...order, slug });
  if (failed) return false;
  const { nonce, filler } = JSON.parse(text);
  if (nonce !== order.nonce) throw new Error(`${tool} gave another's reply: ${text}`);
  if (filler !== fillerFor(order)) throw new Error(`${tool} altered ${order.bytes} bytes: ${text}`);
  if (order.bytes > 0) life.findings.count(LARGE_RESULTS);
  return true;
}

/** Gives the fallback if the client's own deadline is what ended the work. */
function unlessTimedOut<T>(work: Promise<T>, fallback: T): Promise<T> {
  return work.catch((error) => error.name === "TimeoutError" ? fallback : Promise.reject(error));
}

function listen(life: Life, headers: Record<string, string>, forMs: number): Promise<string> {
  const method = "subscriptions/listen";
  const resourceSubscriptions = Array.from({ length: 20 }, (_, n) => `raisin://${WORKSPACE}/n${n}`);
  const notifications = { toolsListChanged: true, resourceSubscriptions };
  return life.send(MCP_PATH, {
    method: "POST",
    headers: headersFor({ url: MCP_PATH, headers }, { method }),
    body: requestBody(method, 1, { notifications }),
    signal: AbortSignal.timeout(forMs),
  });
}

async function listenUntilKeyExpires(life: Life): Promise<boolean> {
  const keys = `/api/keys/${REPO}`;
  const expires_at = new Date(Date.now() + KEY_LIFE_MS).toISOString();
  const { id, token } = JSON.parse(await life.admin("POST", keys, { user: "ann", expires_at }));
  const frames = await listen(life, { Authorization: `Bearer ${token}` }, STREAM_ENDS_WITHIN_MS)
    .catch((error) => {
      // On a host with no CPU to spare, the key may rightly run out before it is used.
      if (/gave 401/.test(error.message) && Date.now() >= Date.parse(expires_at)) return "";
      throw error;
    });
  await life.admin("DELETE", `${keys}/${id}`);
  return frames.includes("subscriptions/acknowledged");
}

function edit(life: Life, dice: Dice): Promise<string> {
  const mark = `Edit ${dice.below(1e9)}`;
  const [name, code] = dice.pick(Object.entries(FUNCTIONS));
  const patch = (address: string, properties: object): Promise<string> =>
    life.admin("PATCH", nodeUrl(address), { properties });
  return dice.pick([
    () => patch(`functions/${name}/index.js`, { code: `${code} // ${mark}` }),
    () => patch("mcp/bench", { instructions: mark }),
    () => patch("raisin:access_control/roles/caller", { description: mark }),
    () => life.admin("PATCH", `${CONNECTIONS}/${dice.pick(SLUGS)}`, { title: mark }),
  ])();
}

export function mixOf(ledger: Ledger): Work[] {
  const work = (name: string, weight: number, run: Work["run"]): Work => ({ name, weight, run });
  const done = (): boolean => true;
  return [
    work("writes", 35, (life, dice) => ledger.write(life, dice)),
    work("queries", 10, (life, dice) => {
      const where = { value: { contains: String(dice.below(10)) } };
      return life.mustCall("query_nodes", { where, order_by: "value", limit: 10 }).then(done);
    }),
    work("searches", 5, (life) => life.mustCall("search_nodes", { query: "entry" }).then(done)),
    ...SLUGS.map((slug) =>
      work(
        `calls to the ${slug} upstream`,
        8,
        (life, dice) => callRemote(life, dice, `${slug}__read`),
      )
    ),
    work(
      "calls through a function",
      8,
      (life, dice) => callRemote(life, dice, "relay", dice.pick(SLUGS)),
    ),
    work("calls that the client gives up", 3, (life, dice) => {
      const signal = AbortSignal.timeout(dice.below(50));
      const call = life.call(`${dice.pick(SLUGS)}__read`, orderFrom(dice), signal);
      return unlessTimedOut(call.then(() => false), true);
    }),
    work("streams that the client drops", 10, async (life, dice) => {
      const frames = listen(life, life.worker, dice.below(LONGEST_STREAM_MS));
      if (await unlessTimedOut(frames, "")) throw new Error(`A stream ended: ${await frames}`);
      return true;
    }),
    work("streams whose key expires", 2, listenUntilKeyExpires),
    work("edits", 3, (life, dice) => edit(life, dice).then(done)),
  ];
}
