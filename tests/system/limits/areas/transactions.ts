import { define, seed } from "../harness/moves.ts";
import { KIB, MIB, SECOND } from "../harness/trial.ts";

/** Defines a function that runs `body` in a transaction, with `n` from its input. */
const defineTransaction = (shop, name, body) =>
  define(
    shop,
    name,
    `export const handler = ({ n }) => raisin.nodes.transaction(() => { ${body} })`,
  );

const attempt = async (_, n, call) => (await call({ n })).error;

export default {
  "One transaction": [{
    ...{ limit: "2,000 calls", past: /at most 2000/, megabytes: 300, attempt },
    prepare: (shop) =>
      defineTransaction(shop, "calls", `while (n--) raisin.nodes.get("products", "/absent")`),
  }, {
    ...{ limit: "32 MiB", past: /at most 32 MiB/, margin: 8 * KIB, slow: true, attempt },
    ...{ megabytes: 500, seconds: 30 },
    prepare: (shop) =>
      defineTransaction(
        shop,
        "arguments",
        `for (; n > 0; n -= ${MIB}) raisin.nodes.getById("products", "-".repeat(Math.min(n, ${MIB})))`,
      ),
  }],
  "A transaction's time in the store's writer": [{
    ...{ limit: "5 s", past: /over 5000 ms/, margin: SECOND, slow: true },
    ...{ megabytes: 400, seconds: 60 },
    async prepare(shop) {
      await seed(shop, "sorted", 9000, { rank: 1 });
      // The commit repeats the queries, which took three times the limit.
      return define(
        shop,
        "long",
        `export function handler({ n }) {
        let commitTime;
        try {
          raisin.nodes.transaction(() => {
            for (const endTime = Date.now() + 3 * n; Date.now() < endTime;) {
              raisin.nodes.query("products", { order_by: "rank", limit: 1 });
            }
            commitTime = Date.now();
          });
        } catch ({ message }) {
          return { reached: Date.now() - commitTime, refusal: message };
        }
      }`,
      );
    },
    measure: async (_, n, call) => (await call({ n })).result,
  }],
};
