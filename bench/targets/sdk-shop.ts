/** The shop's tools on the stock SDK server. Run as a program, this module is that server. */
import { DatabaseSync } from "node:sqlite";
import { z } from "zod";
import { PRAGMAS, SQL_TOOLS, sqlShop } from "../shop/sql.ts";
import type { Shop } from "../shop/workloads.ts";
import { serveSdk, startSdk } from "./sdk.ts";

export async function sdkShop(size: number): Promise<Shop> {
  return { ...await startSdk(import.meta.url, await sqlShop(size)), size };
}

function serve(file: string): void {
  const db = new DatabaseSync(file);
  for (const [name, value] of Object.entries(PRAGMAS)) db.exec(`PRAGMA ${name} = ${value}`);
  // Statements and schemas are built once, not for each request's server.
  const tools = Object.entries(SQL_TOOLS).map(([name, { parameters, statement }]) => {
    const prepared = db.prepare(statement);
    const shape = parameters.map((
      key,
    ) => [key, key === "properties" ? z.looseObject({}) : z.string()]);
    const inputSchema = z.object(Object.fromEntries(shape));
    const run = (args: Record<string, unknown>): string => {
      const values = parameters.map((key) => args[key])
        .map((value) => typeof value === "string" ? value : JSON.stringify(value));
      const found: Record<string, unknown>[] = prepared.all(...values);
      for (const row of found) row.properties &&= JSON.parse(row.properties as string);
      return JSON.stringify(found);
    };
    return { name, inputSchema, run };
  });
  serveSdk((server) => {
    for (const { name, inputSchema, run } of tools) {
      server.registerTool(name, { description: name, inputSchema }, (args) => ({
        content: [{ type: "text", text: run(args) }],
      }));
    }
  });
}

if (import.meta.main) serve(Deno.args[0]);
