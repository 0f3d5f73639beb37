import { generateKeyBetween } from "fractional-indexing";
import { v7 as timeOrderedId } from "uuid";
import { type Principal, SYSTEM_PRINCIPAL } from "../access/principal.ts";
import type { Decision } from "../access/rights.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { isObject, type JsonObject, sameJson } from "../platform/json.ts";
import { sha256 } from "../platform/secrets/tokens.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import { getNodeCache, type NodeCache, type NodeSummary } from "../store/nodes/node-cache.ts";
import { type Node, ROOT_ID, type StoredNode } from "../store/nodes/nodes.ts";
import { getDescendantRange, type Scan, scan } from "../store/nodes/scans.ts";
import type { Transaction } from "../store/engine/store.ts";
import type { BranchLayout } from "./branch-layout.ts";
import { ASSET_TYPE, FILE_PROPERTY, FOLDER_TYPE, STANDARD_FOLDERS } from "./built-in-types.ts";
import { valueOf, withDefaults } from "./node-types.ts";
import { type NodeWrite, type WriteContext, writeNodes } from "./node-writes.ts";
import { type Placement, positionFor } from "./ordering.ts";
import { childPath, cleanName, cleanPath, isWithin, nameOf, parentOf } from "./paths.ts";
import { type Precondition, requirePrecondition } from "./precondition.ts";
import { type FileContent, nodeNotFound, pickFields, Reader } from "./reader.ts";
import { placementFault, validateNode } from "./validation.ts";
import { bothRules, requireFields, WriteGuard } from "./write-guard.ts";
import type { WriteOptions, WriteRules } from "./write-rules.ts";

const LARGE_MOVE_SIZE = 32 * 1024 * 1024;

export interface NewNode {
  name: string;
  node_type: string;
  properties?: JsonObject;
  /** The bytes of a `raisin:Asset`. */
  file?: FileContent;
}

export interface Update {
  properties: JsonObject;
  /** Drops the properties that are left out. Otherwise this is a merge, and null removes a key. */
  replace?: boolean;
  precondition?: Precondition;
  file?: FileContent;
  /** Changes the node's type. No route offers this: it is for packages. */
  node_type?: string;
}

/** The `file` property and the hash that go with an asset's bytes. */
export function describeFile({ bytes, mimeType }: FileContent): { blob: string; file: JsonObject } {
  const blob = sha256(bytes);
  return { blob, file: { mime_type: mimeType, size: bytes.length, sha256: blob } };
}

/** A diff and a sync identify bytes by `size` and `sha256`, so only an upload changes those. */
function mergeFileMetadata(stored: unknown, given: unknown): unknown {
  if (!isObject(stored) || !isObject(given)) return stored;
  return { ...stored, ...given, size: stored.size, sha256: stored.sha256 };
}

/** One principal's writes to one workspace, inside a transaction that a failure undoes. */
export class Editor {
  /** Sees what the transaction has written so far. */
  readonly reader: Reader;
  readonly #guard: WriteGuard;
  readonly #context: WriteContext;

  constructor(
    private readonly transaction: Transaction,
    private readonly principal: Principal,
    private readonly layout: BranchLayout,
    readonly space: WorkspaceRecord,
    private readonly rules: WriteRules,
    options?: WriteOptions,
  ) {
    const { db } = transaction;
    this.reader = new Reader(db, db, space, principal.rightsIn(space), layout.types);
    this.#guard = new WriteGuard(principal, this.reader, layout);
    this.#context = { transaction, principal, space, types: layout.types, rules, options };
  }

  async create(parentPath: string, input: NewNode): Promise<Node> {
    const { space, layout: { types } } = this;
    const [name, now] = [cleanName(input.name), this.#getTime()];
    const path = childPath(cleanPath(parentPath), name);
    const upload = input.file && describeFile(input.file);
    const given = { ...input.properties, ...(upload && { [FILE_PROPERTY]: upload.file }) };
    const node: StoredNode = {
      key: 0,
      id: this.#context.options?.stamp?.getNodeId(path) ?? timeOrderedId(),
      parentId: ROOT_ID,
      position: "",
      name,
      path,
      workspace: space.workspace,
      node_type: input.node_type,
      properties: withDefaults(types.get(input.node_type), given, "all"),
      blob: upload?.blob ?? null,
      version: 1,
      has_children: false,
      created_at: now,
      updated_at: now,
      created_by: this.principal.id,
      updated_by: this.principal.id,
    };
    const writable = await this.#guard.allow("create", node);
    const readable = this.reader.rights.decide("read", node);
    requireFields(bothRules(writable, readable?.fields), Object.keys(given));
    await this.#ensureStandardFolder(parentOf(node.path));
    await this.#appendToParent(node);
    await this.#validateContent(node, input.file);
    await writeNodes(this.#context, [{ after: node, appends: true, bytes: input.file?.bytes }]);
    // Someone who may add a node but not read it learns only what they sent.
    return this.reader.show(node, readable ? readable.fields : (key) => Object.hasOwn(given, key));
  }

  async update(path: string, update: Update): Promise<Node> {
    const { types } = this.layout;
    const [before, { fields: visible }] = await this.#requireNode(path);
    const writable = bothRules(visible, await this.#guard.allow("update", before));
    requirePrecondition(before, update.precondition);
    const upload = update.file && describeFile(update.file);
    const given: JsonObject = {
      ...update.properties,
      ...(upload && { [FILE_PROPERTY]: upload.file }),
    };
    // Naming a hidden field is refused whatever its value, or a right guess would be told apart.
    requireFields(visible, Object.keys(given));

    // A replacement keeps what the caller could not have written.
    const kept = update.replace
      ? pickFields(before.properties, (key) => writable?.(key) === false)
      : before.properties;
    const merged = pickFields(
      { ...kept, ...given },
      (key) => update.replace === true || !Object.hasOwn(given, key) || given[key] !== null,
    );
    const node_type = update.node_type ?? before.node_type;
    if (before.blob && !upload && node_type === ASSET_TYPE) {
      merged[FILE_PROPERTY] = mergeFileMetadata(
        before.properties[FILE_PROPERTY],
        merged[FILE_PROPERTY],
      );
    }
    const after: StoredNode = {
      ...this.#createNextVersion(before),
      node_type,
      properties: withDefaults(types.get(node_type), merged, "required"),
      blob: upload?.blob ?? (node_type === ASSET_TYPE ? before.blob : null),
    };
    const changed = Object.keys({ ...before.properties, ...merged })
      .filter((key) => !sameJson(valueOf(before.properties, key), valueOf(merged, key)));
    requireFields(bothRules(writable, await this.#guard.allow("update", after)), changed);

    if (node_type !== before.node_type) await this.#requireParent(after);
    await this.#validateContent(after, update.file);
    const write = { before, after, updatesContent: true, bytes: update.file?.bytes };
    await writeNodes(this.#context, [write]);
    const readable = this.reader.rights.decide("read", after);
    return this.reader.show(after, readable ? readable.fields : visible);
  }

  /** Deletes a node and its subtree, and returns how many nodes that was. */
  async delete(
    path: string,
    precondition?: Precondition,
  ): Promise<{ path: string; count: number }> {
    const [root] = await this.#requireNode(path);
    await this.#guard.allow("delete", root);
    requirePrecondition(root, precondition);
    let count = 1;
    for await (const batch of this.#scanDescendants(root)) {
      for (const { node } of batch) await this.#guard.allowBeneath("delete", root.path, node);
      await writeNodes(this.#context, batch.map(({ node }) => ({ before: node })));
      count += batch.length;
    }
    await writeNodes(this.#context, [{ before: root }]);
    return { path: root.path, count };
  }

  /** Moves a node and its subtree to the end of `parentPath`'s children, perhaps renamed. */
  async move(path: string, parentPath: string, newName?: string): Promise<Node> {
    const guard = this.#guard;
    const [root, { fields }] = await this.#requireNode(path);
    await guard.allow("update", root);
    const name = newName === undefined ? root.name : cleanName(newName);
    const moved = {
      ...this.#createNextVersion(root),
      name,
      path: childPath(cleanPath(parentPath), name),
    };
    if (moved.path === root.path) return this.reader.show(root, fields);
    if (isWithin(moved.path, root.path)) {
      throw invalid(`${quote(root.path)} cannot be moved into its own subtree.`);
    }
    await guard.allow("update", moved);
    guard.keepHidden(root, moved);
    await this.#appendToParent(moved);
    if (name !== root.name) validateNode(this.layout.types, moved);

    const movedAncestor = { from: root.path, to: moved.path };
    let movedSize = 0;
    for await (const batch of this.#scanDescendants(root)) {
      const writes: NodeWrite[] = [];
      for (const { node, size } of batch) {
        if ((movedSize += size) > LARGE_MOVE_SIZE) this.transaction.requireOwnCommit();
        const path = childPath(moved.path, node.path.slice(root.path.length + 1));
        const after = { ...node, path };
        await guard.allowBeneath("update", root.path, node, after);
        guard.keepHidden(node, after);
        writes.push({ before: node, after, movedAncestor });
      }
      await writeNodes(this.#context, writes);
    }
    await writeNodes(this.#context, [{ before: root, after: moved, relocates: true }]);
    return this.reader.show(
      moved,
      bothRules(fields, this.reader.rights.decide("read", moved)?.fields),
    );
  }

  /** Returns the node's new index, counted among the siblings that the caller can see. */
  async reorder(path: string, placement: Placement): Promise<number> {
    const [node] = await this.#requireNode(path);
    await this.#guard.allow("update", node);
    const { position, index } = await positionFor(this.reader, node, placement);
    const write = { before: node, after: { ...node, position }, relocates: true };
    await writeNodes({ ...this.#context, rules: undefined }, [write]);
    return index;
  }

  get #cache(): NodeCache {
    return getNodeCache(this.transaction.db, this.space);
  }

  /** `Reader.require`, from the transaction's cache. */
  async #requireNode(path: string): Promise<[StoredNode, Decision]> {
    const node = await this.#cache.findNode(cleanPath(path));
    const decision = node && this.reader.rights.decide("read", node);
    if (!decision) throw nodeNotFound(path, this.space);
    return [node, decision];
  }

  async #ensureStandardFolder(path: string): Promise<void> {
    const { transaction, layout, space } = this;
    if (!STANDARD_FOLDERS.get(space.workspace)?.includes(path)) return;
    if (await this.#cache.findSummary(path)) return;
    await new Editor(
      transaction,
      SYSTEM_PRINCIPAL,
      layout,
      space,
      this.rules,
      this.#context.options,
    )
      .create("/", { name: nameOf(path), node_type: FOLDER_TYPE });
  }

  #getTime(): string {
    return this.#context.options?.stamp?.time ?? new Date().toISOString();
  }

  #createNextVersion(node: StoredNode): StoredNode {
    const updated_at = this.#getTime();
    return { ...node, version: node.version + 1, updated_at, updated_by: this.principal.id };
  }

  /** The parent that `node.path` names, after checking that it accepts `node`'s type. */
  async #requireParent(node: StoredNode): Promise<NodeSummary> {
    const { space, layout: { types } } = this;
    const path = parentOf(node.path);
    const parent = await this.#cache.findSummary(path);
    if (!parent) throw nodeNotFound(path, space);
    const fault = placementFault(types, space, parent.nodeType, node.node_type);
    if (fault) throw invalid(fault);
    return parent;
  }

  /** Gives `node` the last position under the parent that its path names. */
  async #appendToParent(node: StoredNode): Promise<void> {
    this.#cache.prefetchSummary(node.path);
    const parent = await this.#requireParent(node);
    if (await this.#cache.findSummary(node.path)) {
      throw new CurrantError(
        "NODE_ALREADY_EXISTS",
        `${quote(parentOf(node.path))} already has a child named ${quote(nameOf(node.path))}.`,
      );
    }
    node.parentId = parent.id;
    node.position = generateKeyBetween(parent.lastChildPosition, null);
  }

  async #validateContent(node: StoredNode, file: FileContent | undefined): Promise<void> {
    if (file && node.node_type !== ASSET_TYPE) {
      throw invalid(`${quote(node.path)} is not a ${ASSET_TYPE}, so it cannot hold a file.`);
    }
    validateNode(this.layout.types, node);
    await this.#guard.allowBindings(node);
  }

  #scanDescendants({ has_children, path }: StoredNode): Scan | [] {
    return has_children
      ? scan(this.transaction.db, this.space, { ranges: [getDescendantRange(path)] })
      : [];
  }
}
