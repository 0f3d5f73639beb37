import { z } from "zod";
import { type Action, nodeTarget, recording } from "../audit/trail.ts";
import { nameOf, tidyPath } from "../content/paths.ts";
import { MAX_PAGE, queryNodes, querySchema } from "../content/query/query.ts";
import { parsePrecondition } from "../content/precondition.ts";
import type { WriteHint } from "../content/prefetch.ts";
import type { Reader } from "../content/reader.ts";
import { searchSchema } from "../content/search/search.ts";
import { allowEmptyArguments } from "../platform/validation/empty-arguments.ts";
import { invalid } from "../platform/errors.ts";
import { jsonObject } from "../platform/validation/schema.ts";
import type { Node } from "../store/nodes/nodes.ts";
import { type HostMethod, method, type Run } from "./host-method.ts";
import {
  getOpenTransaction,
  requireNoTransaction,
  TRANSACTION_METHODS,
} from "./transactions/methods.ts";
import type { ReadOperation, WriteOperation } from "./transactions/operation.ts";

const MAX_CHILDREN = 10_000;
const MAX_CHILDREN_MIB = 32;

const inWorkspace = z.object({ workspace: z.string() });
const atPath = inWorkspace.extend({ path: z.string() });

function createReader({ services, invocation, loaded }: Run, workspace: string): Promise<Reader> {
  return services.content.read(invocation.principal, { ...loaded.ref, workspace });
}

/** `read` must depend only on the subtree at `path`, and on its ancestors. */
async function executeRead(
  run: Run,
  args: { workspace: string },
  path: string,
  read: ReadOperation["read"],
): Promise<unknown> {
  const { workspace } = args;
  const transaction = getOpenTransaction(run);
  if (transaction) return transaction.execute({ workspace, paths: [tidyPath(path)], args, read });
  return read(await createReader(run, workspace));
}

interface WriteCall extends Pick<WriteOperation, "isUpdate" | "write"> {
  verb: string;
  /** The node that is written: `path`, or its child of the name `child`. */
  path: string;
  child?: string;
  /** Its path after a move. */
  newPath?: string;
  hint?: WriteHint;
}

function executeWrite(run: Run, args: { workspace: string }, call: WriteCall): Promise<unknown> {
  const { services, invocation: { principal, trail }, loaded: { ref: { repo, branch } } } = run;
  const [{ workspace }, { verb, path, child, newPath, isUpdate, write, hint = { path } }] = [
    args,
    call,
  ];
  const name = `raisin.nodes.${verb}`;
  const target = (): string => nodeTarget(workspace, path, child);
  const action: Action = { kind: "write", repo, branch, principal, name, known: true, target };
  const transaction = getOpenTransaction(run);
  if (transaction) {
    const paths = [`${path}/${child ?? ""}`, ...newPath ? [newPath] : []].map(tidyPath);
    return transaction.execute({ workspace, paths, args, action, isUpdate, write });
  }
  return recording(
    trail,
    action,
    (audit) =>
      services.content.edit(principal, { repo, branch, workspace }, write, { audit, hint }),
  );
}

/** With no limit this is every child: a list that silently stopped short would mislead. */
async function childrenOf(reader: Reader, parent_path: string, limit = Infinity): Promise<Node[]> {
  const children: Node[] = [];
  let cursor: string | undefined;
  let length = 0;
  do {
    if (children.length >= MAX_CHILDREN) {
      throw invalid(`There are over ${MAX_CHILDREN} children. Page them with raisin.nodes.query.`);
    }
    const size = Math.min(limit - children.length, MAX_PAGE);
    const page = await queryNodes(reader, { parent_path, limit: size, cursor });
    if ((length += JSON.stringify(page.nodes).length) > MAX_CHILDREN_MIB * 1024 * 1024) {
      throw invalid(
        `The children take over ${MAX_CHILDREN_MIB} MiB. Page them with raisin.nodes.query.`,
      );
    }
    children.push(...page.nodes);
    cursor = page.next_cursor;
  } while (cursor && children.length < limit);
  return children;
}

/** `raisin.nodes`, through the same door as every other interface, as the caller. */
export const NODE_METHODS: Record<string, HostMethod> = {
  ...TRANSACTION_METHODS,
  "nodes.get": method(
    atPath,
    (run, args) =>
      executeRead(run, args, args.path, async (reader) => await reader.find(args.path) ?? null),
  ),
  "nodes.getById": method(
    inWorkspace.extend({ id: z.string() }),
    (run, args) =>
      executeRead(run, args, "/", async (reader) => await reader.findById(args.id) ?? null),
  ),
  "nodes.getChildren": method(
    atPath.extend({ limit: z.int().positive().optional() }),
    (run, args) =>
      executeRead(run, args, args.path, (reader) => childrenOf(reader, args.path, args.limit)),
  ),
  "nodes.query": method(
    inWorkspace.extend({ args: allowEmptyArguments(querySchema).prefault({}) }),
    (run, call) =>
      executeRead(
        run,
        call,
        call.args.parent_path ?? "/",
        (reader) => queryNodes(reader, call.args),
      ),
  ),
  "nodes.readAsset": method(
    atPath,
    (run, args) =>
      executeRead(
        run,
        args,
        args.path,
        async (reader) => (await reader.file(args.path)).bytes.toBase64(),
      ),
  ),
  "nodes.search": method(
    inWorkspace.extend({ args: allowEmptyArguments(searchSchema) }),
    async (run, { workspace, args }) => {
      requireNoTransaction(run, "raisin.nodes.search", "its index has only committed nodes");
      return run.services.content.search(await createReader(run, workspace), args);
    },
  ),
  "nodes.create": method(
    inWorkspace.extend({
      parent: z.string(),
      node: z.strictObject({
        name: z.string(),
        node_type: z.string(),
        properties: jsonObject.optional(),
      }),
    }),
    (run, args) =>
      executeWrite(run, args, {
        verb: "create",
        path: args.parent,
        child: args.node.name,
        hint: { parentPath: args.parent, node: args.node },
        write: (editor) => editor.create(args.parent, args.node),
      }),
  ),
  "nodes.update": method(
    atPath.extend({
      change: z.strictObject({
        properties: jsonObject,
        if_id: z.string().optional(),
        if_version: z.int().optional(),
      }),
    }),
    (run, args) => {
      const { path, change: { properties, ...expected } } = args;
      return executeWrite(run, args, {
        verb: "update",
        path,
        isUpdate: true,
        write: (editor) =>
          editor.update(path, { properties, precondition: parsePrecondition(expected) }),
      });
    },
  ),
  "nodes.updateProperty": method(
    atPath.extend({ key: z.string(), value: z.unknown().default(null) }),
    (run, args) =>
      executeWrite(run, args, {
        verb: "updateProperty",
        path: args.path,
        isUpdate: true,
        write: (editor) => editor.update(args.path, { properties: { [args.key]: args.value } }),
      }),
  ),
  "nodes.move": method(
    atPath.extend({ newParent: z.string() }),
    (run, args) =>
      executeWrite(run, args, {
        verb: "move",
        path: args.path,
        newPath: `${args.newParent}/${nameOf(tidyPath(args.path))}`,
        hint: { path: args.path, parentPath: args.newParent },
        write: (editor) => editor.move(args.path, args.newParent),
      }),
  ),
  "nodes.delete": method(
    atPath,
    (run, args) =>
      executeWrite(run, args, {
        verb: "delete",
        path: args.path,
        write: async (editor) => ({ deleted: true, ...await editor.delete(args.path) }),
      }),
  ),
};
