import { z } from "zod";
import type { Principal } from "../../access/principal.ts";
import type { Content } from "../../content/content.ts";
import type { Editor } from "../../content/editor.ts";
import type { Placement } from "../../content/ordering.ts";
import { childPath, cleanName, cleanPath } from "../../content/paths.ts";
import { parsePrecondition } from "../../content/precondition.ts";
import type { WriteHint } from "../../content/prefetch.ts";
import {
  childrenSchema,
  listChildrenAsJson,
  queryNodesAsJson,
  querySchema,
} from "../../content/query/query.ts";
import { formatAsJson } from "../../content/reader.ts";
import { searchSchema } from "../../content/search/search.ts";
import { invalid } from "../../platform/errors.ts";
import { jsonObject } from "../../platform/validation/schema.ts";
import type { WorkspaceRef } from "../../store/nodes/workspaces.ts";
import { describeWorkspaces } from "./describe-workspaces.ts";

/** Who calls a data tool, on which workspace, out of those that the server exposes. */
export interface OperationContext {
  content: Content;
  principal: Principal;
  place: WorkspaceRef;
  workspaces: string[];
  /** Runs `work` in one transaction, which also stores the call's audit entry. */
  edit<T>(work: (editor: Editor) => Promise<T>, hint?: WriteHint): Promise<T>;
}

export interface Operation<Input extends z.ZodObject = z.ZodObject> {
  title: string;
  description: string;
  effect: "reads" | "adds" | "overwrites";
  input: Input;
  /** Resolves with the result, or with its JSON text. */
  run(args: z.output<Input>, target: OperationContext): Promise<object | string>;
}

function defineOperation<Input extends z.ZodObject>(definition: Operation<Input>): Operation {
  return definition;
}

const path = z.string().describe("The node's path, such as /kitchen/mug.");
const parentPath = z.string().default("/").describe(
  "The parent. Default: the top of the workspace.",
);

export const OPERATIONS = {
  query_nodes: defineOperation({
    title: "Query nodes",
    description: "List nodes, filtered by type, parent or property values, and optionally sorted.",
    effect: "reads",
    input: querySchema,
    run: async (query, { content, principal, place }) =>
      queryNodesAsJson(await content.read(principal, place), query),
  }),

  get_node: defineOperation({
    title: "Get a node",
    description: "Fetch one node, with its properties, by its path.",
    effect: "reads",
    input: z.strictObject({ path }),
    run: async ({ path }, { content, principal, place }) =>
      (await content.read(principal, place)).getFormatted(path, formatAsJson),
  }),

  search_nodes: defineOperation({
    title: "Search nodes",
    description: "Search names and properties, best hits first. Use get_node to read a hit.",
    effect: "reads",
    input: searchSchema,
    run: async (request, { content, principal, place }) =>
      content.search(await content.read(principal, place), request),
  }),

  list_children: defineOperation({
    title: "List children",
    description: "List a node's direct children, in the order that editors gave them.",
    effect: "reads",
    input: childrenSchema,
    run: async (request, { content, principal, place }) =>
      listChildrenAsJson(await content.read(principal, place), request),
  }),

  create_node: defineOperation({
    title: "Create a node",
    description: "Create a node as the last child of an existing parent.",
    effect: "adds",
    input: z.strictObject({
      parent_path: parentPath,
      name: z.string().describe('The last part of the new path. It may not contain "/".'),
      node_type: z.string().describe("The node's type, such as raisin:Folder."),
      properties: jsonObject.optional(),
    }),
    run: ({ parent_path, ...node }, { edit }) =>
      edit((editor) => editor.create(parent_path, node), { parentPath: parent_path, node }),
  }),

  update_node: defineOperation({
    title: "Update a node",
    description: "Set properties on a node. The others stay as they are; null removes a property.",
    effect: "overwrites",
    input: z.strictObject({
      path,
      properties: jsonObject,
      if_id: z.string().optional().describe("With if_version: refuse unless the node has this id."),
      if_version: z.int().min(0).optional().describe(
        "With if_id: refuse unless it has this version.",
      ),
    }),
    run: ({ path, properties, ...expected }, { edit }) =>
      edit(
        (editor) => editor.update(path, { properties, precondition: parsePrecondition(expected) }),
        { path },
      ),
  }),

  delete_node: defineOperation({
    title: "Delete a node",
    description: "Delete a node and everything beneath it. This cannot be undone.",
    effect: "overwrites",
    input: z.strictObject({ path }),
    run: async ({ path }, { edit }) => ({
      deleted: true,
      ...await edit((editor) => editor.delete(path), { path }),
    }),
  }),

  move_node: defineOperation({
    title: "Move a node",
    description: "Move a node, with everything beneath it, under another parent.",
    effect: "overwrites",
    input: z.strictObject({
      path,
      new_parent_path: z.string().describe('An existing node, or "/" for the top.'),
    }),
    run: ({ path, new_parent_path }, { edit }) =>
      edit((editor) => editor.move(path, new_parent_path), { path, parentPath: new_parent_path }),
  }),

  reorder_node: defineOperation({
    title: "Reorder a node",
    description: "Change a node's place among its siblings. Give one of before, after or position.",
    effect: "overwrites",
    input: z.strictObject({
      parent_path: parentPath,
      name: z.string().describe("The child to move."),
      before: z.string().optional().describe("The name of the sibling to stand before."),
      after: z.string().optional().describe("The name of the sibling to stand after."),
      position: z.int().min(0).optional().describe("The new place, counted from 0."),
    }),
    async run({ parent_path: typedParent, name: typedName, ...placement }, { edit }) {
      if (Object.keys(placement).length !== 1) {
        throw invalid("Give exactly one of before, after and position.");
      }
      const [parent_path, name] = [cleanPath(typedParent), cleanName(typedName)];
      const position = await edit((editor) =>
        editor.reorder(childPath(parent_path, name), placement as Placement)
      );
      return { reordered: true, parent_path, name, position };
    },
  }),

  list_workspaces: defineOperation({
    title: "List workspaces",
    description: "List this server's workspaces, and their node types with the properties of each.",
    effect: "reads",
    input: z.strictObject({}),
    run: async (_args, { content, principal, place, workspaces }) =>
      describeWorkspaces(await content.layout(place), principal, workspaces),
  }),
} satisfies Record<string, Operation>;

export type DataOperation = keyof typeof OPERATIONS;
export const DATA_OPERATIONS = Object.keys(OPERATIONS) as DataOperation[];
