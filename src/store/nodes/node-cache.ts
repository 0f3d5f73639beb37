/**
 * What the writes of one transaction have read or written. Only the holder of a repository's lock
 * changes its nodes, so the entries stay valid until the commit.
 */
import { BatchLoader } from "../engine/batch-loader.ts";
import type { WriteSql } from "../engine/database.ts";
import { BATCH_FIELDS } from "./large-rows.ts";
import {
  findAdjacentPosition,
  findNodeByPath,
  type NodeRow,
  parseNodeRow,
  ROOT_ID,
  type StoredNode,
} from "./nodes.ts";
import type { WorkspaceRecord } from "./workspaces.ts";

/** What adding a child needs to know of a node. The root has no type. */
export interface NodeSummary {
  id: string;
  nodeType?: string;
  lastChildPosition: string | null;
}

interface CachedWrite {
  before?: StoredNode;
  after?: StoredNode;
  appends?: boolean;
}

type SummaryRow = [path: string, id: string, nodeType: string, lastChildPosition: string | null];

const SUMMARIES = `SELECT n.path, n.id, n.node_type, (SELECT c.position FROM nodes c
    WHERE c.space = n.space AND c.parent_id = n.id ORDER BY c.position DESC LIMIT 1)
  FROM nodes n WHERE n.space = ? AND n.path`;
const ROWS = `SELECT ${BATCH_FIELDS} FROM nodes n WHERE n.space = ? AND n.path`;
const [PATH_INDEX, PROPERTIES_INDEX] = [5, 13];

function getParentPath({ path }: StoredNode): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

/** The cached nodes of one workspace. Every write of a row is reported to it. */
export class NodeCache {
  readonly #summaries: BatchLoader<SummaryRow>;
  readonly #rows: BatchLoader<NodeRow>;
  #lastRootPosition: Promise<string | null> | undefined;

  constructor(private readonly db: WriteSql, private readonly space: WorkspaceRecord) {
    this.#summaries = new BatchLoader(db, SUMMARIES, [space.id]);
    this.#rows = new BatchLoader(db, ROWS, [space.id], PATH_INDEX);
  }

  prefetchSummary(path: string): void {
    if (path === "/") this.#loadLastRootPosition();
    else this.#summaries.get(path);
  }

  prefetchNode(path: string): void {
    this.#rows.get(path);
  }

  async findSummary(path: string): Promise<NodeSummary | undefined> {
    if (path === "/") return { id: ROOT_ID, lastChildPosition: await this.#loadLastRootPosition() };
    const row = await this.#summaries.get(path);
    return row && { id: row[1], nodeType: row[2], lastChildPosition: row[3] };
  }

  async findNode(path: string): Promise<StoredNode | undefined> {
    const row = await this.#rows.get(path);
    const isLarge = row?.[PROPERTIES_INDEX] === "";
    return isLarge
      ? findNodeByPath(this.db, this.space, path)
      : row && parseNodeRow(row, this.space);
  }

  /** Call after the statements of the write are sent, so that no earlier query outlives it. */
  async noteWrite({ before, after, appends }: CachedWrite): Promise<void> {
    if (appends) return await this.#noteAppend(after!);
    const keepsLocation = before && before.path === after?.path &&
      before.parentId === after.parentId && before.position === after.position;
    if (keepsLocation) return this.#invalidate(before.path);
    for (const node of [before, after]) {
      if (!node) continue;
      this.#invalidate(node.path);
      this.#invalidate(getParentPath(node));
    }
  }

  async #noteAppend(node: StoredNode): Promise<void> {
    const [{ path, id, node_type, position }, parentPath] = [node, getParentPath(node)];
    const parent = await this.#summaries.peek(parentPath);
    this.#invalidate(path);
    this.#invalidate(parentPath);
    this.#summaries.set(path, [path, id, node_type, null]);
    if (parentPath === "/") this.#lastRootPosition = Promise.resolve(position);
    else if (parent) this.#summaries.set(parentPath, [parentPath, parent[1], parent[2], position]);
  }

  #invalidate(path: string): void {
    this.#summaries.delete(path);
    this.#rows.delete(path);
    if (path === "/") this.#lastRootPosition = undefined;
  }

  #loadLastRootPosition(): Promise<string | null> {
    if (!this.#lastRootPosition) {
      this.#lastRootPosition = findAdjacentPosition(this.db, this.space, ROOT_ID, "before", null);
      this.#lastRootPosition.catch(() => {});
    }
    return this.#lastRootPosition;
  }
}

export function getNodeCache(db: WriteSql, space: WorkspaceRecord): NodeCache {
  return db.getCache(`nodes ${space.id}`, () => new NodeCache(db, space));
}
