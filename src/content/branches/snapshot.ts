import { type Change, getLastSequence, listChangesFrom } from "../../store/engine/changes.ts";
import type { Sql, WriteSql } from "../../store/engine/database.ts";
import {
  type BranchRef,
  getBranchKey,
  listWorkspaceRecords,
} from "../../store/nodes/workspaces.ts";
import { markUnindexed } from "../../store/nodes/search-index.ts";
import * as copies from "../../store/nodes/workspace-copies.ts";
import { NODE_TYPE_TYPE } from "../built-in-types.ts";
import { runSlice } from "./slices.ts";

/** More than the search index, which trims the log, reads in one write. */
const LOG_BATCH = 2000;

interface Progress extends copies.WorkspacePair {
  /** Nodes are copied up to this id, but for those in `stale`. */
  nodesTo: string;
  stale: Set<string>;
  installedTo: string;
}

/**
 * Copies a branch into a draft over many short writes, while the branch goes on changing. Each
 * write first drops from the draft what the change log says has changed. So what the draft holds
 * is always current, and once it holds everything it is the branch as of that write.
 */
export class Snapshot {
  private constructor(
    private readonly source: BranchRef,
    private readonly draft: BranchRef,
    private readonly spaces: Map<string, Progress>,
    private seq: number,
  ) {}

  static async begin(db: Sql, source: BranchRef, draft: BranchRef): Promise<Snapshot> {
    const [from, to] = [
      await listWorkspaceRecords(db, source),
      await listWorkspaceRecords(db, draft),
    ];
    const spaces = new Map<string, Progress>();
    for (const [workspace, { id }] of from) {
      const copy = to.get(workspace)!.id;
      spaces.set(workspace, { source: id, copy, nodesTo: "", stale: new Set(), installedTo: "" });
      await markUnindexed(db, copy);
    }
    return new Snapshot(source, draft, spaces, await getLastSequence(db));
  }

  /** One write's work. A copy that is `lost` cannot be completed, and must begin again. */
  async advance(db: WriteSql): Promise<"complete" | "partial" | "lost"> {
    const [seen, ...entries] = await listChangesFrom(db, this.seq, LOG_BATCH + 1);
    if (seen?.[0] !== this.seq || !await this.#sameSpaces(db)) return "lost";
    for (const [seq, text] of entries) {
      const change: Change = JSON.parse(text);
      this.seq = seq;
      if (change.kind === "signal" || getBranchKey(change) !== getBranchKey(this.source)) continue;
      // It changes which values are unique, in nodes that the log does not name.
      if (change.nodeType === NODE_TYPE_TYPE) return "lost";
      const space = this.spaces.get(change.workspace)!;
      if (change.path < space.installedTo) await copies.recopyInstalled(db, space, change.path);
      if (change.id > space.nodesTo) continue;
      await copies.deleteNodeCopy(db, space, change.id);
      space.stale.add(change.id);
    }
    if (entries.length === LOG_BATCH) return "partial";
    return await runSlice((count) => this.#copy(db, count)) ? "complete" : "partial";
  }

  async #sameSpaces(db: Sql): Promise<boolean> {
    const [from, to] = [
      await listWorkspaceRecords(db, this.source),
      await listWorkspaceRecords(db, this.draft),
    ];
    return from.size === this.spaces.size && to.size === this.spaces.size &&
      from.values().every(({ id, workspace }) => this.spaces.get(workspace)?.source === id);
  }

  async #copy(db: Sql, count: number): Promise<boolean> {
    for (const space of this.spaces.values()) {
      if (space.nodesTo !== copies.END) {
        space.nodesTo = await copies.copyNodes(db, space, space.nodesTo, count);
      } else if (space.installedTo !== copies.END) {
        space.installedTo = await copies.copyInstalled(db, space, space.installedTo, count);
      } else continue;
      return false;
    }
    // These come last, as a node that changed once is likely to change again.
    const behind = this.spaces.values().find(({ stale }) => stale.size > 0);
    for (const id of behind?.stale.values().take(count) ?? []) {
      await copies.copyNode(db, behind!, id);
      behind!.stale.delete(id);
    }
    return !behind;
  }
}
