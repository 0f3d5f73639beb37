import { z } from "zod";
import { explainAccess, questionSchema } from "../../../content/explain.ts";
import { queryNodesAsJson, querySchema } from "../../../content/query/query.ts";
import { searchResultSchema, searchSchema } from "../../../content/search/search.ts";
import { listFunctionProblems } from "../../../functions/problems.ts";
import { findCallableTools } from "../../../mcp/catalog/callable-tools.ts";
import { parseJson } from "../../../platform/json.ts";
import { allowEmptyArguments } from "../../../platform/validation/empty-arguments.ts";
import { extendPolicy, IMPERSONATING_ADMIN } from "../../authentication.ts";
import { respondWithJsonText } from "../../responses.ts";
import { defineRoute, type Route } from "../../route.ts";
import {
  explanationReply,
  functionProblemsReply,
  nodeTypesReply,
  queryReply,
} from "./inspection-replies.ts";

/** The parameters that are not plain text. */
const DECODERS = new Map<string, (text: string) => unknown>([
  ["limit", Number],
  ["fields", (text) => text.split(",")],
  ["where", parseJson],
  ["properties", parseJson],
]);

/** Adapts the argument schema of a data tool to a query string. */
function toQuerySchema<Schema extends z.ZodObject>(schema: Schema): z.ZodType<z.output<Schema>> {
  return z.preprocess(({ user: _user, branch: _branch, ...parameters }: Record<string, string>) => {
    const decoded = Object.entries(parameters).map((
      [name, text],
    ) => [name, text && (DECODERS.get(name) ?? String)(text)]);
    return Object.fromEntries(decoded);
  }, allowEmptyArguments(schema));
}

const WORKSPACE_READER = extendPolicy(
  IMPERSONATING_ADMIN,
  ({ ref, principal }, { workspace }, { content }) =>
    content.read(principal, { ...ref, workspace }),
);

/** Read-only routes with which admins inspect content and access rights. */
export const INSPECTION_ROUTES: Route[] = [
  defineRoute("GET /api/query/:repo/:workspace", {
    summary: "Query nodes",
    auth: WORKSPACE_READER,
    query: toQuerySchema(querySchema),
    reply: queryReply,
    handle: async ({ c, caller: reader, query }) =>
      respondWithJsonText(c, await queryNodesAsJson(reader, query)),
  }),
  defineRoute("GET /api/search/:repo/:workspace", {
    summary: "Search nodes",
    auth: WORKSPACE_READER,
    query: toQuerySchema(searchSchema),
    reply: searchResultSchema,
    handle: ({ caller: reader, query }, { content }) => content.search(reader, query),
  }),
  defineRoute("GET /api/node-types/:repo", {
    summary: "List node types",
    auth: IMPERSONATING_ADMIN,
    reply: nodeTypesReply,
    async handle({ caller }, { content }) {
      const { types } = await content.layout(caller.ref);
      return [...types.values()].map(({ name, description, strict, properties }) => ({
        name,
        description,
        strict,
        properties: [...properties.values()].map(({ owner: _owner, ...property }) => property),
      }));
    },
  }),
  defineRoute("GET /api/functions/:repo/problems", {
    summary: "List functions whose definition is invalid",
    auth: IMPERSONATING_ADMIN,
    reply: functionProblemsReply,
    handle: async ({ caller }, { content }) => ({
      problems: await listFunctionProblems(content, caller.ref),
    }),
  }),
  defineRoute("GET /api/access/:repo/explain", {
    summary: "Explain why an operation is allowed or refused",
    auth: IMPERSONATING_ADMIN,
    query: toQuerySchema(questionSchema),
    reply: explanationReply,
    async handle({ caller: { ref, principal }, query }, { content, pipeline, servers }) {
      const explanation = await explainAccess(content, principal, ref, query, {
        requireInvocable: (node) => pipeline.requireInvocable(principal, ref, node),
        findTools: ({ workspace, path }) =>
          findCallableTools(servers, principal, { ...ref, workspace, path }),
      });
      return { user: principal.id, scopes: [...principal.scopes], ...explanation };
    },
  }),
];
