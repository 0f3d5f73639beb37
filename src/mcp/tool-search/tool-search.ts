import { z } from "zod";
import { type Principal, SYSTEM_PRINCIPAL } from "../../access/principal.ts";
import { CurrantError, invalid } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { jsonObject } from "../../platform/validation/schema.ts";
import type { Catalog, CatalogTool } from "../catalog/catalog.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { createTextResult, type ToolResult } from "../../protocol/tool-result.ts";
import { hasVisibility } from "../../protocol/widget-meta.ts";
import type { Tool, ToolDefinition } from "../../tools/tool.ts";
import { createArgumentParser } from "../../tools/arguments/argument-parser.ts";
import { ToolIndex } from "./ranking.ts";

const [FIND, CALL] = ["find_tools", "call_tool"];
const MAX_LIMIT = 50;
const MAX_SOURCES_NAMED = 40;

const findArguments = createArgumentParser(z.strictObject({
  query: z.string().trim().min(1).max(1000)
    .describe("The task in a few words, such as 'create issue', or a tool's exact name."),
  limit: z.int().min(1).default(5).describe(`How many tools to return, at most ${MAX_LIMIT}.`),
}));

const callArguments = createArgumentParser(z.strictObject({
  name: z.string().describe(`A name that ${FIND} gave.`),
  arguments: jsonObject.optional().describe("What that tool's inputSchema asks for."),
}));

/** A host hides widget-only tools from the model, but cannot filter what `find_tools` returns. */
function isVisibleToModel({ definition: { _meta } }: Tool): boolean {
  return hasVisibility(_meta, "model");
}

/** The definitions of `call_tool` and `find_tools`, which summarize `tools` for a model. */
function createDefinitions(tools: Tool[]): ToolDefinition[] {
  const sources = new Set(
    tools.flatMap(({ definition }) => /^.+?(?=__)/.exec(definition.name) ?? []),
  );
  const sourceNames = [...sources].slice(0, MAX_SOURCES_NAMED).join(", ");
  const readOnlyHint = tools.every(({ readOnly }) => readOnly);
  return [{
    name: CALL,
    title: "Call a tool",
    description: `Calls a tool that ${FIND} found, and returns its result.`,
    inputSchema: callArguments.inputSchema,
    annotations: { readOnlyHint, destructiveHint: !readOnlyHint },
  }, {
    name: FIND,
    title: "Find tools",
    description:
      `Searches this server's tools${sourceNames && `, including those of ${sourceNames},`} and ` +
      `returns the definitions of the best matches. Run one with ${CALL}. ` +
      "If none fits, search again in other words.",
    inputSchema: findArguments.inputSchema,
    annotations: { readOnlyHint: true, destructiveHint: false, openWorldHint: false },
  }];
}

const [CALL_DEFINITION, FIND_DEFINITION] = createDefinitions([]);

function createSearchTool(definition: ToolDefinition, execute: Tool["execute"]): Tool {
  return { definition, kind: "read", scopes: [], readOnly: true, execute };
}

/** Exposes a catalog through two tools: one to find the others, and one to call them. */
export class ToolSearch {
  #index?: Promise<ToolIndex>;
  readonly #visible = new WeakMap<Principal, Set<Tool>>();
  readonly #findTool = createSearchTool(
    FIND_DEFINITION,
    ({ input, principal }) => this.#find(input as JsonObject, principal),
  );

  constructor(private readonly catalog: Catalog) {}

  /** The two definitions as a JSON array, which is the same in every protocol version. */
  serializeTools(principal: Principal): string {
    return JSON.stringify(createDefinitions([...this.#getVisibleTools(principal)]));
  }

  /**
   * Resolves a call of either tool. For `call_tool`, returns the real tool, and the parameters of
   * a direct call to it.
   */
  resolve(
    params: JsonObject,
    principal: Principal,
  ): { tool: CatalogTool; params: JsonObject } | undefined {
    if (params.name === FIND) return { tool: this.#findTool, params };
    if (params.name !== CALL) return undefined;
    try {
      const { name, arguments: args } = callArguments.read({ ...params.arguments as object });
      // A client that uses `call_tool` has no definition that tells it which headers to send.
      const found = this.catalog.find(name, principal, isVisibleToModel);
      const tool = { ...found, headerParameters: undefined };
      return { tool, params: { ...params, name, arguments: args } };
    } catch (error) {
      // The `tools/call` request was valid, so this is a tool error that the model can correct.
      const cause = error instanceof RpcError
        ? invalid(`${error.message} Search with ${FIND}.`)
        : error;
      if (!(cause instanceof CurrantError)) throw cause;
      const failingTool = createSearchTool(CALL_DEFINITION, () => Promise.reject(cause));
      const getTarget = ({ name }: JsonObject): string => typeof name === "string" ? name : "";
      return { tool: { ...failingTool, kind: "access", getTarget }, params };
    }
  }

  #getVisibleTools(principal: Principal): Set<Tool> {
    return this.#visible.getOrInsertComputed(
      principal,
      () => new Set(this.catalog.offeredTo(principal).filter(isVisibleToModel)),
    );
  }

  async #find(args: JsonObject, principal: Principal): Promise<ToolResult> {
    const { query, limit } = findArguments.read(args);
    const index = await (this.#index ??= ToolIndex.of(this.catalog.offeredTo(SYSTEM_PRINCIPAL)));
    const found = index.search(query, Math.min(limit, MAX_LIMIT), this.#getVisibleTools(principal));
    const text = JSON.stringify({ tools: found.map(({ definition }) => definition) });
    return { kind: "result", result: createTextResult(text) };
  }
}
