import type { Context } from "hono";
import mime from "mime";
import { z } from "zod";
import type { Principal } from "../../../access/principal.ts";
import { nodeTarget } from "../../../audit/trail.ts";
import { ASSET_TYPE } from "../../../content/built-in-types.ts";
import type { Editor } from "../../../content/editor.ts";
import { cleanName, cleanPath, nameOf, parentOf } from "../../../content/paths.ts";
import { type Precondition, requirePrecondition } from "../../../content/precondition.ts";
import type { WriteHint } from "../../../content/prefetch.ts";
import { childrenSchema, readPage } from "../../../content/query/query.ts";
import { type FileContent, formatAsJson, type Reader } from "../../../content/reader.ts";
import { invalid, quote } from "../../../platform/errors.ts";
import { admitCall, readWithinBudget } from "../../../platform/memory/results.ts";
import { giveWay } from "../../../platform/pace.ts";
import { withoutIgnoredRestrictions } from "../../../platform/validation/restriction-keys.ts";
import { jsonObject, parse } from "../../../platform/validation/schema.ts";
import type { Node } from "../../../store/nodes/nodes.ts";
import { NODE_COLUMNS } from "../../../store/engine/dialect.ts";
import type { WorkspaceRef } from "../../../store/nodes/workspaces.ts";
import { ANY_CALLER, extendPolicy } from "../../authentication.ts";
import { readBody } from "../../body.ts";
import { getRequestAuditState } from "../../middleware/request-telemetry.ts";
import { readFiles } from "../../multipart.ts";
import { createResponseBody, respondWithJsonText } from "../../responses.ts";
import { getBaseUrl } from "../../middleware/origins.ts";
import { defineRoute, DELETED, deletedReply, type Route } from "../../route.ts";
import type { Services } from "../../services.ts";
import { nodeReply } from "./replies.ts";

const WORKSPACE = "/api/repository/:repo/:branch/head/:workspace";
const MOVE = "/raisin:cmd/move";

const createSchema = z.object({
  name: z.string().optional(),
  node_type: z.string(),
  properties: jsonObject.optional(),
});
const updateSchema = z.object({ properties: jsonObject });

/** A client may send back a node as it read it, with its `workspace`. */
function checkNodeBody<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return withoutIgnoredRestrictions(schema, ["properties", "workspace", ...NODE_COLUMNS], [
    "properties",
  ]);
}

const [checkedCreation, checkedUpdate] = [checkNodeBody(createSchema), checkNodeBody(updateSchema)];
const moveSchema = z.object({
  targetPath: z.string().min(1),
  exact: z.boolean().optional().describe(
    "Refuses a targetPath that is an existing node, in place of moving into it. A final / still moves into it.",
  ),
});

/** A request about one node, or with `trailingSlash` about its children. */
interface NodeRequest {
  c: Context;
  services: Services;
  principal: Principal;
  ref: WorkspaceRef;
  url: URL;
  path: string;
  trailingSlash: boolean;
}

function decodeName(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw invalid(`${quote(segment)} is not valid percent-encoding.`);
  }
}

function parseNodeRequest(
  principal: Principal,
  { repo, branch, workspace }: Record<string, string>,
  services: Services,
  c: Context,
): NodeRequest {
  const url = new URL(c.req.url);
  const names = url.pathname.split("/").slice(WORKSPACE.split("/").length).filter(Boolean);
  const path = cleanPath(names.map((name) => cleanName(decodeName(name))).join("/"));
  getRequestAuditState(c).target = nodeTarget(workspace, path);
  const trailingSlash = path === "/" || url.pathname.endsWith("/");
  return { c, services, principal, ref: { repo, branch, workspace }, url, path, trailingSlash };
}

function editWorkspace<T>(
  request: NodeRequest,
  work: (editor: Editor) => Promise<T>,
  hint: WriteHint = { path: request.path },
): Promise<T> {
  const { c, services, principal, ref, url: { searchParams } } = request;
  return services.content.edit(principal, ref, work, {
    hint,
    audit: getRequestAuditState(c),
    force: searchParams.get("force") === "true",
    inherit: searchParams.get("inherit") === "true",
  });
}

function readJson<T>({ c, services }: NodeRequest, schema: z.ZodType<T>): Promise<T> {
  return readBody(c.req.raw, services.config.limits.max_body_bytes, schema);
}

function respondWithNode(
  { c }: NodeRequest,
  node: Node,
  status: 200 | 201 = 200,
  json: string = JSON.stringify(node),
): Response {
  return respondWithJsonText(c, json, status, {
    etag: `"${node.id}:${node.version}"`,
  });
}

async function readUpload(
  { c, services }: NodeRequest,
): Promise<{ name: string; file: FileContent } | undefined> {
  if (!/^multipart\/form-data/i.test(c.req.header("content-type") ?? "")) return undefined;
  const files = await readFiles(c.req.raw, services.config.limits.max_upload_bytes);
  if (files.length !== 1) throw invalid(`Send one file. The form has ${files.length}.`);
  const [{ name, type, bytes }] = files;
  const mimeType = type && type !== "application/octet-stream" ? type : mime.getType(name);
  // Parsing and storing a large file each block the event loop noticeably.
  await giveWay();
  return { name, file: { bytes, mimeType: mimeType ?? "application/octet-stream" } };
}

/** Always an attachment, and inert: an uploaded page must not run on this origin. */
async function downloadFile(c: Context, reader: Reader, path: string): Promise<Response> {
  const { bytes, mimeType } = await reader.file(path, readWithinBudget);
  const name = encodeURIComponent(nameOf(path)).replace(
    /['()*]/g,
    (char) => `%${char.charCodeAt(0).toString(16)}`,
  );
  return new Response(createResponseBody(c.req.raw, bytes), {
    headers: {
      "content-length": String(bytes.length),
      "content-type": /^[ -~]+$/.test(mimeType) ? mimeType : "application/octet-stream",
      "content-disposition": `attachment; filename*=UTF-8''${name}`,
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
    },
  });
}

async function readNode(request: NodeRequest): Promise<Response> {
  const { c, services, url, path } = request;
  const reader = await services.content.read(request.principal, request.ref);
  const { command, limit, cursor } = c.req.query();
  if (command === "download") return downloadFile(c, reader, path);
  if (command !== undefined) throw invalid(`Unknown command ${quote(command)}. Use "download".`);
  if (!request.trailingSlash) {
    return reader.getFormatted(
      path,
      (view, fields, hasChildren) =>
        respondWithNode(request, view, 200, formatAsJson(view, fields, hasChildren)),
    );
  }

  const parameters = { parent_path: path, cursor, limit: limit ? Number(limit) : undefined };
  const { nodes, next_cursor } = await readPage(
    reader,
    parse(childrenSchema, parameters, "Invalid query"),
    formatAsJson,
  );
  if (next_cursor) {
    url.searchParams.set("cursor", next_cursor);
    const next = getBaseUrl(services.config, c.req.raw) + url.pathname + url.search;
    c.header("link", `<${next}>; rel="next"`);
  }
  return respondWithJsonText(c, `[${nodes.join()}]`);
}

async function createNode(request: NodeRequest): Promise<Response> {
  const { path, trailingSlash } = request;
  const uploaded = await readUpload(request);
  const { name, ...node } = uploaded
    ? {
      name: trailingSlash ? uploaded.name : undefined,
      node_type: ASSET_TYPE,
      file: uploaded.file,
    }
    : await readJson(request, checkedCreation);
  const parent = name === undefined ? parentOf(path) : path;
  const named = { ...node, name: name ?? nameOf(path) };
  getRequestAuditState(request.c).target = nodeTarget(request.ref.workspace, parent, named.name);
  const created = await editWorkspace(request, (editor) => editor.create(parent, named), {
    parentPath: parent,
    node: named,
  });
  return respondWithNode(request, created, 201);
}

/** Like `mv`: into the target if it is another node or ends in "/", and otherwise to that path. */
async function moveNode(request: NodeRequest): Promise<Response> {
  const from = cleanPath(request.path.slice(0, -MOVE.length));
  const { targetPath, exact } = await readJson(request, moveSchema);
  const target = cleanPath(targetPath);
  const source = nodeTarget(request.ref.workspace, from);
  getRequestAuditState(request.c).target = `${source} to ${target}`;
  const precondition = parseIfMatch(request);
  const moved = await editWorkspace(request, async (editor) => {
    if (precondition) requirePrecondition(await editor.reader.get(from), precondition);
    const into = targetPath.endsWith("/") ||
      (!exact && nameOf(target) !== nameOf(from) && await editor.reader.find(target));
    return into ? editor.move(from, target) : editor.move(from, parentOf(target), nameOf(target));
  }, { path: from, parentPath: parentOf(target) });
  return respondWithNode(request, moved);
}

function parseIfMatch({ c }: NodeRequest): Precondition | undefined {
  const header = c.req.header("if-match");
  if (header === undefined || header === "*") return undefined;
  const [, id, version] = /^(?:W\/)?"?([\w-]+):(\d{1,15})"?$/.exec(header) ?? [];
  if (id === undefined) throw invalid('If-Match takes the node\'s ETag, which is "ID:VERSION".');
  return { id, version: Number(version) };
}

async function updateNode(request: NodeRequest): Promise<Response> {
  const uploaded = await readUpload(request);
  const change = uploaded
    ? { properties: {}, file: uploaded.file }
    : { ...await readJson(request, checkedUpdate), replace: request.c.req.method === "PUT" };
  const precondition = parseIfMatch(request);
  const node = await editWorkspace(
    request,
    (editor) => editor.update(request.path, { ...change, precondition }),
  );
  return respondWithNode(request, node);
}

const auth = extendPolicy(ANY_CALLER, parseNodeRequest);
const NODE = `${WORKSPACE}/:path`;
const UPLOAD_BODY = { "multipart/form-data": z.object({ file: z.file() }) };
const ifMatchHeader = z.object({ "If-Match": z.string().optional().describe("The node's ETag.") });
const listing = { query: childrenSchema.omit({ parent_path: true }), reply: z.array(nodeReply) };

function defineUpdateRoute(method: "PUT" | "PATCH", summary: string): Route {
  return defineRoute(`${method} ${WORKSPACE}/*`, {
    summary,
    auth,
    requestHeaders: ifMatchHeader,
    documentedBody: { "application/json": updateSchema, ...UPLOAD_BODY },
    reply: nodeReply,
    variants: { [NODE]: {} },
    handle: ({ caller }) => updateNode(caller),
  });
}

/** The operation depends on the path's suffix and the media type, so the handlers parse the input. */
export const NODE_ROUTES: Route[] = [
  defineRoute(`GET ${WORKSPACE}/*`, {
    summary: "Read a node, or download its file",
    auth,
    reply: nodeReply,
    variants: {
      [`${WORKSPACE}/`]: { summary: "List the top nodes, paged by a Link header", ...listing },
      [`${NODE}/`]: { summary: "List a node's children, paged by a Link header", ...listing },
      [NODE]: {
        query: z.object({ command: z.literal("download").optional() }),
        replyTypes: ["*/*"],
      },
    },
    handle: ({ caller }) => admitCall(undefined, () => readNode(caller)),
  }),
  defineRoute(`POST ${WORKSPACE}/*`, {
    summary: "Create a node here, or with a name beneath here",
    auth,
    documentedBody: { "application/json": createSchema, ...UPLOAD_BODY },
    status: 201,
    reply: nodeReply,
    variants: {
      [`${WORKSPACE}/`]: { summary: "Create a node at the top" },
      [NODE]: {},
      [NODE + MOVE]: { summary: "Move or rename a node", documentedBody: moveSchema, status: 200 },
    },
    handle: ({ caller }) => caller.path.endsWith(MOVE) ? moveNode(caller) : createNode(caller),
  }),
  defineUpdateRoute("PUT", "Replace a node's properties or file"),
  defineUpdateRoute("PATCH", "Merge properties into a node"),
  defineRoute(`DELETE ${WORKSPACE}/*`, {
    summary: "Delete a subtree",
    auth,
    requestHeaders: ifMatchHeader,
    reply: deletedReply,
    variants: { [NODE]: {} },
    async handle({ caller }) {
      const precondition = parseIfMatch(caller);
      await editWorkspace(caller, (editor) => editor.delete(caller.path, precondition));
      return DELETED;
    },
  }),
];
