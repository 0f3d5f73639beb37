/** Stores the prompts, resource templates and widgets that discovery finds, under review. */
import { type JsonObject, sameJson } from "../../platform/json.ts";
import { pacer } from "../../platform/pace.ts";
import type { Signal } from "../../store/engine/changes.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { Transaction } from "../../store/engine/store.ts";
import {
  deleteFeatureRecord,
  FEATURE_TYPES,
  type FeatureKey,
  type FeatureRecord,
  type FeatureType,
  findAcceptedDefinition,
  listActiveDefinitions,
  listFeatureRecords,
  putFeatureRecord,
} from "../../store/tables/connection-features.ts";
import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import { deletePendingTool } from "../../store/tables/pending-tools.ts";
import type {
  FeatureListing,
  RemotePrompt,
  RemoteResource,
  RemoteTemplate,
  RemoteWidget,
} from "../../upstreams/features.ts";
import type { Connection } from "../definition.ts";
import { computeSchemaHash, getPendingKey, type Review } from "./pinning.ts";

/** What is stored without review, because it is data and not a definition. */
interface FeatureSnapshot {
  capabilities: JsonObject;
  /** As the connection's shared credential lists them. */
  resources: RemoteResource[];
}

/** The accepted definitions that are neither held nor missing. */
export interface StoredFeatures extends FeatureSnapshot {
  prompts: RemotePrompt[];
  templates: RemoteTemplate[];
  /** By URI, with each widget's entry in `resources/list` if it has one. */
  widgets: Map<string, RemoteResource | undefined>;
}

const EMPTY_SNAPSHOT: FeatureSnapshot = { capabilities: {}, resources: [] };

async function readSnapshot(db: Sql, { id }: Connection): Promise<FeatureSnapshot> {
  return await readRecord<FeatureSnapshot>(db, id, "features") ?? EMPTY_SNAPSHOT;
}

export async function loadFeatures(db: Sql, connection: Connection): Promise<StoredFeatures> {
  const widgets = await listActiveDefinitions<RemoteWidget>(db, connection, "widget");
  return {
    ...await readSnapshot(db, connection),
    prompts: await listActiveDefinitions(db, connection, "prompt"),
    templates: await listActiveDefinitions(db, connection, "template"),
    widgets: new Map(widgets.map(({ uri, resource }) => [uri, resource])),
  };
}

/** The definitions of `type` by name. Undefined if the remote could not list them. */
function indexDefinitions(
  { prompts, templates, widgets }: FeatureListing,
  type: FeatureType,
): Map<string, JsonObject | undefined> | undefined {
  if (type === "widget") return widgets;
  if (type === "prompt") return prompts && new Map(prompts.map((item) => [item.name, item]));
  return templates && new Map(templates.map((item) => [item.uriTemplate, item]));
}

/** Returns whether the record changed. `listed` is undefined if the remote no longer lists it. */
async function syncFeature(
  { db }: Transaction,
  connection: Connection,
  review: Review,
  key: FeatureKey,
  known: FeatureRecord | undefined,
  listed: JsonObject | undefined,
): Promise<boolean> {
  const { hash: schemaHash, held } = await review.judge({
    type: key.type,
    remoteName: key.name,
    known,
    listed,
    loadAccepted: async () => await findAcceptedDefinition(db, connection, key) ?? {},
  });
  // Only pinning needs the accepted hash of a missing definition.
  if (!listed && (!schemaHash || connection.tool_approval !== "pinned")) {
    await deleteFeatureRecord(db, connection, key);
    return true;
  }
  const state = !listed ? "missing" : held ? "held" : "active";
  const record: FeatureRecord = { ...key, schemaHash, state };
  if (sameJson(record, known)) return false;
  await putFeatureRecord(db, connection, record, held ? undefined : listed);
  return true;
}

/** `affectsTools`: a tool may have gained or lost its widget. */
function signalFeatures(
  { record }: Transaction,
  { repo, slug }: Connection,
  affectsTools: boolean,
): Promise<void> {
  const subject = affectsTools ? `${slug} tools` : slug;
  return record({ kind: "signal", topic: "features", repo, subject });
}

export function parseFeatureSignal({ subject }: Signal): { slug: string; affectsTools: boolean } {
  const [slug, suffix] = subject!.split(" ");
  return { slug, affectsTools: suffix !== undefined };
}

/** Makes the stored features agree with `listing`, except where a request for it failed. */
export async function syncFeatures(
  transaction: Transaction,
  connection: Connection,
  review: Review,
  listing: FeatureListing,
  { resources, logging }: JsonObject,
): Promise<void> {
  const { db } = transaction;
  const recordsByType = Map.groupBy(await listFeatureRecords(db, connection), ({ type }) => type);
  const yieldIfDue = pacer();
  const changedTypes = new Set<FeatureType>();
  for (const type of FEATURE_TYPES) {
    const definitions = indexDefinitions(listing, type);
    if (!definitions) continue;
    const records = new Map(recordsByType.get(type)?.map((record) => [record.name, record]));
    for (const name of new Set([...definitions.keys(), ...records.keys()])) {
      const [known, listed] = [records.get(name), definitions.get(name)];
      if (!listed && definitions.has(name)) continue;
      if (await syncFeature(transaction, connection, review, { type, name }, known, listed)) {
        changedTypes.add(type);
      }
      await yieldIfDue();
    }
  }
  const previous = await readSnapshot(db, connection);
  const snapshot: FeatureSnapshot = {
    capabilities: { resources, logging },
    resources: listing.resources ?? previous.resources,
  };
  if (!sameJson(snapshot, previous)) await writeRecord(db, connection.id, "features", snapshot);
  else if (changedTypes.size === 0) return;
  await signalFeatures(transaction, connection, changedTypes.has("widget"));
}

/** Accepts `definition`, which was held. */
export async function applyPendingFeature(
  transaction: Transaction,
  connection: Connection,
  key: FeatureKey,
  definition: JsonObject,
): Promise<void> {
  const { db } = transaction;
  const schemaHash = computeSchemaHash(definition);
  await putFeatureRecord(db, connection, { ...key, schemaHash, state: "active" }, definition);
  await deletePendingTool(db, connection, getPendingKey(key.name, key.type));
  await signalFeatures(transaction, connection, key.type === "widget");
}
