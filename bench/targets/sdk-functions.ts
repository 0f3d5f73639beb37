/** The echo tools on the stock SDK server, with no sandbox. Run as a program, this is that server. */
import { z } from "zod";
import type { Target } from "../harness/comparison.ts";
import { DESCRIPTION, echo, toolNames } from "../shop/echo.ts";
import { serveSdk, startSdk } from "./sdk.ts";

export function sdkFunctions(count: number): Promise<Target> {
  return startSdk(import.meta.url, String(count));
}

function serve(count: number): void {
  // Schemas are built once, not for each request's server.
  const tools = toolNames(count).map((name) => ({
    name,
    description: DESCRIPTION,
    inputSchema: z.object({ message: z.string() }),
    outputSchema: z.object({ message: z.string(), length: z.number() }),
  }));
  serveSdk((server) => {
    for (const { name, ...definition } of tools) {
      server.registerTool(name, definition, (args) => {
        const structuredContent = echo(args);
        const text = JSON.stringify(structuredContent, null, 2);
        return { content: [{ type: "text", text }], structuredContent };
      });
    }
  });
}

if (import.meta.main) serve(Number(Deno.args[0]));
