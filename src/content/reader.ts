import type { FieldRule } from "../access/grants.ts";
import type { Decision, Rights } from "../access/rights.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { isObject, type JsonObject } from "../platform/json.ts";
import { readBlob } from "../store/nodes/blobs.ts";
import type { Sql } from "../store/engine/database.ts";
import { NO_INDEXES, scanSelection, type WorkspaceIndexes } from "../store/indexes/planner.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import {
  findNodeById,
  findNodeByPath,
  findRowByPath,
  type Node,
  type StoredNode,
} from "../store/nodes/nodes.ts";
import {
  getDescendantRange,
  intersectRanges,
  type Scan,
  type ScanCursor,
  type Selection,
} from "../store/nodes/scans.ts";
import { NodeView, serializeNode } from "../store/nodes/node-view.ts";
import type { Predicate } from "../store/nodes/predicate.ts";
import { FILE_PROPERTY } from "./built-in-types.ts";
import type { NodeTypes } from "./node-types.ts";
import { cleanPath } from "./paths.ts";

type ScheduleRead = <T>(byteCount: number, read: () => Promise<T>) => Promise<T>;

export interface FileContent {
  bytes: Uint8Array<ArrayBuffer>;
  mimeType: string;
}

export function nodeNotFound(path: string, { workspace }: WorkspaceRecord): CurrantError {
  return new CurrantError(
    "NODE_NOT_FOUND",
    `There is no node at ${quote(path)} in the workspace ${quote(workspace)}.`,
  );
}

export function pickFields(properties: JsonObject, rule: FieldRule | undefined): JsonObject {
  if (!rule) return properties;
  return Object.fromEntries(Object.entries(properties).filter(([name]) => rule(name)));
}

/** An undefined `property` stands for a node's own field, which no rule hides. */
export function showsProperty({ fields }: Decision, property: string | undefined): boolean {
  return !fields || property === undefined || fields(property);
}

/** Builds a reply's form of a readable node, with only the properties that `fields` covers. */
export type NodeFormat<T, Source = NodeView> = (
  node: Source,
  fields: FieldRule | undefined,
  hasChildren: boolean,
) => T;

export const formatAsObject: NodeFormat<Node, Node> = (node, fields, hasChildren) => ({
  id: node.id,
  name: node.name,
  path: node.path,
  workspace: node.workspace,
  node_type: node.node_type,
  properties: pickFields(node.properties, fields),
  version: node.version,
  has_children: hasChildren,
  created_at: node.created_at,
  updated_at: node.updated_at,
  created_by: node.created_by,
  updated_by: node.updated_by,
});

/** The JSON text of `formatAsObject`. Without `fields`, it copies the stored text of properties. */
export const formatAsJson: NodeFormat<string> = (view, fields, hasChildren) =>
  fields
    ? JSON.stringify(formatAsObject(view, fields, hasChildren))
    : serializeNode(view, hasChildren);

/** One workspace as one principal sees it. What they may not read is not there. */
export class Reader {
  constructor(
    readonly db: Sql,
    /** For reads whose cost no index bounds. */
    readonly scanner: Sql,
    readonly space: WorkspaceRecord,
    readonly rights: Rights,
    readonly types: NodeTypes,
    readonly indexes: WorkspaceIndexes = NO_INDEXES,
  ) {}

  get prefilter(): Predicate {
    return this.rights.readPrefilter;
  }

  async find(path: string): Promise<Node | undefined> {
    return this.present(await findNodeByPath(this.db, this.space, cleanPath(path)));
  }

  async findById(id: string): Promise<Node | undefined> {
    return this.present(await findNodeById(this.db, this.space, id));
  }

  get(path: string): Promise<Node> {
    return this.getFormatted(path, formatAsObject);
  }

  async getFormatted<T>(path: string, format: NodeFormat<T>): Promise<T> {
    const row = await findRowByPath(this.db, this.space, cleanPath(path));
    const view = row && new NodeView(row, this.space);
    const decision = view && this.rights.decide("read", view);
    if (!decision) throw nodeNotFound(path, this.space);
    return this.formatNode(view, decision.fields, format);
  }

  /** The stored node with the right to read it. Not for replies: hidden fields are still in it. */
  async require(path: string): Promise<[StoredNode, Decision]> {
    const stored = await findNodeByPath(this.db, this.space, cleanPath(path));
    const decision = stored && this.rights.decide("read", stored);
    if (!decision) throw nodeNotFound(path, this.space);
    return [stored, decision];
  }

  /**
   * An asset's bytes. Undefined if the node has none that the principal may see. `schedule` can
   * delay reading them.
   */
  async findFile(
    path: string,
    schedule: ScheduleRead = (_, read) => read(),
  ): Promise<FileContent | undefined> {
    const [{ blob, properties }, { fields }] = await this.require(path);
    if (blob === null || fields?.(FILE_PROPERTY) === false) return undefined;
    const file = properties[FILE_PROPERTY];
    const byteCount = isObject(file) && Number(file.size) || 0;
    const bytes = await schedule(byteCount, () => readBlob(this.db, blob));
    const known = isObject(file) && typeof file.mime_type === "string" && file.mime_type;
    return bytes && { bytes, mimeType: known || "application/octet-stream" };
  }

  async file(path: string, schedule?: ScheduleRead): Promise<FileContent> {
    const file = await this.findFile(path, schedule);
    if (!file) throw invalid(`${quote(path)} holds no file.`);
    return file;
  }

  present(stored: StoredNode | undefined): Node | undefined | Promise<Node> {
    const decision = stored && this.rights.decide("read", stored);
    return decision && this.show(stored, decision.fields);
  }

  /** The node as a reply carries it. */
  show(stored: StoredNode, fields: FieldRule | undefined): Node | Promise<Node> {
    return this.formatNode(stored, fields, formatAsObject);
  }

  /** Returns a promise only where the stored `has_children` could reveal an unreadable node. */
  formatNode<T, Source extends Node>(
    node: Source,
    fields: FieldRule | undefined,
    format: NodeFormat<T, Source>,
  ): T | Promise<T> {
    if (!node.has_children || this.rights.readsEveryNode) {
      return format(node, fields, node.has_children);
    }
    return this.hasReadableChild(node).then((hasChildren) => format(node, fields, hasChildren));
  }

  /** The children of `parent`, less those whose paths alone show that they are unreadable. */
  childrenOf({ id, path }: Pick<Node, "id" | "path">): Selection {
    return {
      parentId: id,
      ranges: intersectRanges(this.rights.readRanges, getDescendantRange(path)),
    };
  }

  scan(selection: Selection, first?: number, after?: ScanCursor): Scan {
    return scanSelection(this, selection, first, after);
  }

  /** Returns the first selected node that is readable and, if one is named, shows `property`. */
  async findFirst(selection: Selection, property?: string): Promise<StoredNode | undefined> {
    for await (const batch of this.scan(selection, 1)) {
      for (const view of batch) {
        const decision = this.rights.decide("read", view);
        if (decision && showsProperty(decision, property)) return view.node;
      }
    }
  }

  async hasReadableChild(parent: Pick<Node, "id" | "path">): Promise<boolean> {
    return await this.findFirst(this.childrenOf(parent)) !== undefined;
  }
}
