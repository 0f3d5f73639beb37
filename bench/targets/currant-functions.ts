/** Function tools on Currant: each runs in the sandbox, for a caller with a key. */
import type { Target } from "../harness/comparison.ts";
import { scratchFolder } from "../harness/folders.ts";
import { DESCRIPTION, echo, toolNames } from "../shop/echo.ts";
import { addNode, configured, expose, startCurrant } from "./currant.ts";

const objectOf = (properties: object): object => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});

export const ECHO_SCHEMAS: object = {
  input_schema: objectOf({ message: { type: "string" } }),
  output_schema: objectOf({ message: { type: "string" }, length: { type: "number" } }),
};

export async function currantFunctions(count: number, toml = ""): Promise<Target> {
  const currant = await startCurrant(scratchFolder(), ...configured(toml));
  for (const name of toolNames(count)) {
    await addNode(currant, `functions/${name}`, "raisin:Function", {
      description: DESCRIPTION,
      entry_file: "index.js:echo",
      ...ECHO_SCHEMAS,
    });
    await addNode(currant, `functions/${name}/index.js`, "raisin:Asset", { code: String(echo) });
  }
  const server = { tools: toolNames(count).map((name) => ({ function: `/${name}` })) };
  const endpoint = await expose(currant, { server, group: "callers", permissions: [] });
  return { ...currant, endpoint };
}
