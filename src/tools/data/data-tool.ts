import { z } from "zod";
import { nodeTarget } from "../../audit/trail.ts";
import { createTextResult } from "../../protocol/tool-result.ts";
import { createArgumentParser } from "../arguments/argument-parser.ts";
import type { Tool } from "../tool.ts";
import { type DataOperation, type OperationContext, OPERATIONS } from "./operations.ts";

/** The tool for one data operation, over `workspaces`. The first is the default. */
export function createDataTool(name: DataOperation, workspaces: string[]): Tool {
  const { title, description, effect, input, run } = OPERATIONS[name];
  const { inputSchema, read } = createArgumentParser(
    input.extend({ workspace: z.enum(workspaces).default(workspaces[0]) }),
  );
  const readOnly = effect === "reads";
  const annotations = {
    readOnlyHint: readOnly,
    destructiveHint: effect === "overwrites",
    openWorldHint: false,
  };
  return {
    definition: { name, title, description, inputSchema, annotations },
    kind: readOnly ? "read" : "write",
    scopes: [],
    readOnly,
    getTarget: ({ workspace, path, parent_path, name }) =>
      nodeTarget(workspace || workspaces[0], path ?? parent_path, name),
    parseInput: read,
    async execute({ ref: { repo, branch }, principal, input, audit }, { content }) {
      const { workspace, ...args } = input as { workspace: string };
      const place = { repo, branch, workspace };
      const edit: OperationContext["edit"] = (work, hint) =>
        content.edit(principal, place, work, { audit, hint });
      const value = await run(args, { content, principal, place, workspaces, edit });
      const text = typeof value === "string" ? value : JSON.stringify(value);
      return { kind: "result", result: createTextResult(text) };
    },
  };
}
