import { startPostgres } from "./services.ts";

/** Whether `startCurrant` uses PostgreSQL. `tests/run.ts` runs some suites both ways. */
export const ON_POSTGRES = Deno.env.get("CURRANT_TEST_STORE") === "postgres";

let serverUrl = Deno.env.get("CURRANT_TEST_POSTGRES");

/** A test file that is run alone has no server from `tests/run.ts`, and starts its own. */
async function startOwnServer() {
  const server = await startPostgres();
  addEventListener("unload", server.abandon);
  return server.url;
}

/** Runs SQL on a connection of its own, and gives the rows as objects. */
export async function query(url, text, params) {
  const { Client } = await import("pg");
  const client = new Client(url);
  await client.connect();
  try {
    return (await client.query(text, params)).rows;
  } finally {
    await client.end();
  }
}

/** An empty database in the run's one PostgreSQL. Use it with `await using`. */
export async function freshDatabase(options = "") {
  const server = await (serverUrl ??= startOwnServer());
  const name = `test_${crypto.randomUUID().replaceAll("-", "")}`;
  await query(server, `CREATE DATABASE ${name} ${options}`);
  const drop = () => query(server, `DROP DATABASE ${name} WITH (FORCE)`);
  return { url: new URL(name, server).href, drop, [Symbol.asyncDispose]: drop };
}
