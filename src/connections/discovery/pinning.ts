/** Decides which of the definitions that a remote lists may reach a client. */
import { canonicalJson, type JsonObject } from "../../platform/json.ts";
import { sha256 } from "../../platform/secrets/tokens.ts";
import {
  type FeatureRecord,
  type FeatureType,
  listFeatureRecords,
} from "../../store/tables/connection-features.ts";
import { countTools, type ToolRecord } from "../../store/tables/connection-tools.ts";
import type { Sql } from "../../store/engine/database.ts";
import {
  deletePendingTool,
  listPendingReviews,
  putPendingTool,
} from "../../store/tables/pending-tools.ts";
import type { Connection } from "../definition.ts";
import { readLastSync } from "../status.ts";
import type { PendingTool, ToolChange } from "../replies.ts";
import { computeDiff, computeWidgetDiff, recordToolChanges } from "./tool-changes.ts";

/** The `computeSchemaHash` of a tool of which no definition has been accepted. */
const NONE_ACCEPTED = "";

export function computeSchemaHash(definition: JsonObject): string {
  return `sha256:${sha256(canonicalJson(definition))}`;
}

/** The key of a held definition. No name contains a tab, so the keys of two types never collide. */
export function getPendingKey(remoteName: string, type?: FeatureType): string {
  return type ? `${type}\t${remoteName}` : remoteName;
}

export function parsePendingKey(key: string): { type?: FeatureType; remote_name: string } {
  const [first, name] = key.split("\t");
  return name ? { type: first as FeatureType, remote_name: name } : { remote_name: first };
}

/** What is known of one definition when a listing comes. */
export interface ReviewInput {
  /** Absent for a tool. */
  type?: FeatureType;
  remoteName: string;
  known?: ToolRecord | FeatureRecord;
  /** Absent if the remote no longer lists it. */
  listed?: JsonObject;
  /** Empty if no definition has been accepted. */
  loadAccepted(): JsonObject | Promise<JsonObject>;
}

export interface ReviewResult {
  /** The hash of the accepted definition, which is the listed one unless that is `held`. */
  hash: string;
  held: boolean;
}

/** One discovery's review of the listed definitions. It holds them, and keeps the history. */
export class Review {
  readonly #changes: Omit<ToolChange, "at">[] = [];

  private constructor(
    private readonly db: Sql,
    private readonly connection: Connection,
    private readonly pending: Map<string, PendingTool>,
    private readonly isFirst: boolean,
  ) {}

  static async begin(db: Sql, connection: Connection): Promise<Review> {
    // A new origin forgets the last sync, and must not thereby get its definitions accepted.
    const isFirst = !await readLastSync(db, connection) &&
      await countTools(db, connection) === 0 &&
      (await listFeatureRecords(db, connection)).length === 0;
    return new Review(db, connection, await listPendingReviews(db, connection), isFirst);
  }

  async judge(
    { type, remoteName, known, listed, loadAccepted }: ReviewInput,
  ): Promise<ReviewResult> {
    const { db, connection } = this;
    const key = getPendingKey(remoteName, type);
    const accepted = !known || known.state === "pruned" ? NONE_ACCEPTED : known.schemaHash;
    const [schema_hash, pending] = [listed && computeSchemaHash(listed), this.pending.get(key)];
    const note = (kind: ToolChange["kind"], diff?: PendingTool["diff"]): void =>
      void this.#changes.push({ type, remote_name: remoteName, kind, schema_hash, diff });
    const compare = type === "widget" ? computeWidgetDiff : computeDiff;

    if (!listed || schema_hash === accepted) {
      if (!listed !== (known!.state === "missing")) note(listed ? "returned" : "missing");
      else if (pending) note("withdrawn");
    } else if (connection.tool_approval === "pinned" && !this.isFirst) {
      if (pending?.schema_hash !== schema_hash) {
        const [diff, since] = [compare(await loadAccepted(), listed), new Date().toISOString()];
        await putPendingTool(db, connection, key, listed, { schema_hash, diff, since });
        note("held", diff);
      }
      return { hash: accepted, held: true };
    } else if (!this.isFirst) {
      note(accepted === NONE_ACCEPTED ? "added" : "changed", compare(await loadAccepted(), listed));
    }
    if (pending) await deletePendingTool(db, connection, key);
    return { hash: schema_hash ?? accepted, held: false };
  }

  /** Says whether there was any news. */
  async end(): Promise<boolean> {
    await recordToolChanges(this.db, this.connection, this.#changes);
    return this.#changes.length > 0;
  }
}
