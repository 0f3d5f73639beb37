import { z } from "zod";
import { slugSchema } from "../../connections/definition.ts";
import { urlNameSchema } from "../../content/content.ts";
import { rejectIgnoredRestrictions } from "../../platform/validation/restriction-keys.ts";
import { stringList } from "../../platform/validation/schema.ts";
import { DATA_OPERATIONS } from "../../tools/data/operations.ts";
import { toolEntrySchema } from "./tool-declaration.ts";

const dataSchema = z.strictObject({
  workspaces: stringList,
  operations: stringList.pipe(z.array(z.enum(DATA_OPERATIONS))),
  resources: z.boolean().default(false),
}).refine(
  ({ workspaces, operations }) => workspaces.length > 0 || operations.length === 0,
  { path: ["workspaces"], error: "Name at least one workspace for the operations to work on" },
);

/** A connection whose tools the server offers, perhaps only some of them and to only some callers. */
const reexportSchema = z.preprocess(
  (value) => typeof value === "string" ? { slug: value } : value,
  z.strictObject({
    slug: slugSchema,
    allow: stringList,
    deny: stringList,
    scopes: stringList,
    allow_anonymous: z.boolean().optional(),
    prompts: z.boolean().default(false),
    resources: z.boolean().default(false),
    /** With false, names and URIs are the remote's own. */
    prefix: z.boolean().default(true),
  }),
);

const serverShape = {
  name: z.string().min(1),
  slug: urlNameSchema,
  version: z.union([z.string(), z.number().transform(String)]).default("1.0.0"),
  instructions: z.string().nullish(),
  public: z.boolean().default(false),
  scopes: stringList,
  tool_search: z.boolean().default(false),
  rate_limit: z.strictObject({ per_minute: z.int().min(1) }).nullish(),
  data: z.preprocess((value) => value ?? {}, dataSchema),
  tools: z.preprocess((value) => value ?? [], z.array(toolEntrySchema)),
  connections: z.preprocess((value) => [value ?? []].flat(), z.array(reexportSchema)),
};

/** The properties of a `raisin:McpServer` node. */
export const serverSchema = z.looseObject(serverShape).superRefine(
  rejectIgnoredRestrictions(Object.keys(serverShape), ["scopes", "rate_limit"]),
);

export type ServerDefinition = z.output<typeof serverSchema>;
export type ConnectionEntry = ServerDefinition["connections"][number];

/** The slugs of the connections that a server takes tools from, in either way. */
export function listConnectionSlugs({ connections, tools }: ServerDefinition): string[] {
  const listed = tools.flatMap((entry) => /^\/?mcp\/([^/]+)\//.exec(entry.function)?.[1] ?? []);
  return [...new Set([...connections.map(({ slug }) => slug), ...listed])];
}

export function buildRootUri(workspace: string): string {
  return `raisin://${encodeURIComponent(workspace)}/`;
}
