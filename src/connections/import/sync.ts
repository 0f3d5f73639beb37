/** Keeps one connection in step with each entry of the operator's client files. */
import { SYSTEM_PRINCIPAL } from "../../access/principal.ts";
import { CONNECTION_TYPE, CONNECTIONS_FOLDER } from "../../content/built-in-types.ts";
import type { Content } from "../../content/content.ts";
import { CurrantError, invalid, quote } from "../../platform/errors.ts";
import { type JsonObject, sameJson } from "../../platform/json.ts";
import type { Node } from "../../store/nodes/nodes.ts";
import { SYSTEM } from "../../store/nodes/workspaces.ts";
import { readRecord, writeRecord } from "../../store/tables/connection-records.ts";
import type { ConnectionAdmin } from "../admin.ts";
import type { StaticCredentials } from "../credentials.ts";
import { type Connection, connectionPath, getAddress } from "../definition.ts";
import { type ConnectionDirectory, getConnectionWorkspace } from "../directory.ts";
import type { Draft } from "./draft.ts";
import { mergeList, mergeValue } from "./merge.ts";
import {
  createOwner,
  matchOwnedNodes,
  type Owner,
  OWNER_PROPERTY,
  readOwner,
} from "./ownership.ts";
import { claimSlug, type PlannedEntry } from "./plan.ts";

/** The connection record that holds the `AppliedSettings`. */
const BASE_RECORD = "client-entry";

/** What the file last set: the base of the next merge. */
type AppliedSettings = Pick<Draft["settings"], "title" | "enabled" | "auth_kind" | "tool_filter">;

export interface SyncDependencies {
  content: Content;
  directory: ConnectionDirectory;
  connections: ConnectionAdmin;
  credentials: StaticCredentials;
  /** Runs `write`, and adds it to the audit log. */
  audit(
    action: "create" | "update" | "delete",
    slug: string,
    write: () => Promise<unknown>,
  ): Promise<unknown>;
}

export interface SyncedEntry {
  name: string;
  /** Absent if the entry has no connection. */
  slug?: string;
  /** Why the entry is not served. */
  reason?: string;
  notes: string[];
  /** Whether this sync created or changed its connection. */
  changed: boolean;
}

export interface SyncReport {
  entries: SyncedEntry[];
  deletedSlugs: string[];
}

function pickApplied({ title, enabled, auth_kind, tool_filter }: AppliedSettings): AppliedSettings {
  return { title, enabled, auth_kind, tool_filter };
}

function mergeSettings(
  base: AppliedSettings,
  current: AppliedSettings,
  next: AppliedSettings,
): AppliedSettings {
  const filters = [base, current, next].map(({ tool_filter }) => tool_filter);
  return {
    title: mergeValue(base.title, current.title, next.title),
    enabled: mergeValue(base.enabled, current.enabled, next.enabled),
    auth_kind: mergeValue(base.auth_kind, current.auth_kind, next.auth_kind),
    tool_filter: {
      // Not `mergeList`: a union would widen an admin's list, and an empty one allows every tool.
      allow: mergeValue(filters[0].allow, filters[1].allow, filters[2].allow),
      deny: mergeList(filters[0].deny, filters[1].deny, filters[2].deny),
    },
  };
}

export class ConnectionSync {
  constructor(private readonly parts: SyncDependencies, private readonly repo: string) {}

  /**
   * `files` are the paths that `entries` come from, including any that has no entry. A new
   * connection is enabled last: it must not dial without its credential, nor before `beforeEnable`.
   */
  async run(
    files: string[],
    entries: PlannedEntry[],
    beforeEnable: (report: SyncReport) => Promise<unknown>,
  ): Promise<SyncReport> {
    const nodes = await this.parts.directory.listNodes(this.repo);
    const matches = matchOwnedNodes(entries, nodes);
    const nodesBySlug = new Map(nodes.map((node) => [node.name, node]));
    const report: SyncReport = { entries: [], deletedSlugs: [] };
    const orphans: SyncedEntry[] = [];
    for (const node of new Set(nodes.filter(readOwner)).difference(new Set(matches.values()))) {
      const [file, name] = readOwner(node)!;
      if (files.includes(file)) {
        await this.#delete(node.name);
        nodesBySlug.delete(node.name);
        report.deletedSlugs.push(node.name);
      } else {
        // A forgotten flag must not cost a connection its tokens and settings.
        const reason = `Its file, ${file}, is not given.`;
        orphans.push({ name, ...await this.#suspend(node, reason) });
      }
    }
    const usedSlugs = new Set([
      ...nodesBySlug.keys(),
      ...entries.flatMap(({ draft }) => draft?.settings.slug ?? []),
    ]);
    const created = new Map<string, AppliedSettings>();
    for (const planned of entries) {
      const { entry, entry: { name }, draft } = planned;
      const node = matches.get(planned);
      try {
        if (!draft) throw invalid(planned.reason);
        const occupant = node ? undefined : nodesBySlug.get(draft.settings.slug);
        if (occupant && !readOwner(occupant)) {
          throw invalid(
            `The connection ${quote(occupant.name)} exists, and no file created it. ` +
              "Rename the entry, or remove that connection.",
          );
        }
        const slug = node?.name ?? (occupant ? claimSlug(name, usedSlugs) : draft.settings.slug);
        const changed = await this.#apply(slug, draft, createOwner(entry), node);
        if (!node && draft.settings.enabled) created.set(slug, pickApplied(draft.settings));
        report.entries.push({ name, slug, notes: draft.notes, changed });
      } catch (error) {
        if (!(error instanceof CurrantError)) throw error;
        report.entries.push({ name, ...await this.#suspend(node, error.message) });
      }
    }
    report.entries.push(...orphans);
    await beforeEnable(report);
    for (const [slug, base] of created) await this.#write("update", slug, { enabled: true }, base);
    return report;
  }

  #delete(slug: string): Promise<unknown> {
    const { audit, connections } = this.parts;
    return audit("delete", slug, () => connections.remove(SYSTEM_PRINCIPAL, this.repo, slug, true));
  }

  /** Disables the connection of an entry that cannot be served, until the entry can be again. */
  async #suspend(node: Node | undefined, reason: string): Promise<Omit<SyncedEntry, "name">> {
    const connection = node && await this.parts.directory.find(this.repo, node.name);
    const changed = !!connection && !connection.invalid && connection.enabled;
    if (changed) {
      const base = await this.#readBase(connection) ?? pickApplied(connection);
      await this.#write("update", connection.slug, { enabled: false }, { ...base, enabled: false });
    }
    return { slug: node?.name, reason, notes: [], changed };
  }

  /** Returns whether it changed anything. */
  async #apply(slug: string, draft: Draft, owner: Owner, node: Node | undefined): Promise<boolean> {
    const { connections, directory } = this.parts;
    const { settings } = draft;
    const next = pickApplied(settings);
    if (settings.url) await connections.vet(settings.url);
    if (!node) {
      const properties = { ...settings, slug, enabled: false, [OWNER_PROPERTY]: owner };
      await this.#write("create", slug, properties, { ...next, enabled: false });
      await this.#syncCredential(slug, draft, false);
      return true;
    }
    const current = await directory.require(this.repo, slug);
    // A change of origin by an admin deletes the record. Their settings then all count as edits.
    const base = await this.#readBase(current);
    const merged = mergeSettings(base ?? next, current, next);
    const { transport, url = null, command = null, auth_kind } = settings;
    const properties: JsonObject = {
      ...!sameJson(merged, pickApplied(current)) && merged,
      ...!await connections.hasUrl(current, getAddress(settings)) && { transport, url, command },
      ...transport !== current.transport && { auth_kind, static_auth: null },
      ...!sameJson(readOwner(node), owner) && { [OWNER_PROPERTY]: owner },
    };
    const hasChanges = Object.keys(properties).length > 0 || !sameJson(base, next);
    if (hasChanges) await this.#write("update", slug, properties, next);
    return await this.#syncCredential(slug, draft, base?.auth_kind === "static") || hasChanges;
  }

  /** Stores the entry's headers if they differ, or clears them if `hadHeaders` and it has none. */
  async #syncCredential(
    slug: string,
    { credential, headers }: Draft,
    hadHeaders: boolean,
  ): Promise<boolean> {
    const { audit, credentials, directory } = this.parts;
    if (!credential) {
      if (hadHeaders) await audit("update", slug, () => credentials.clear(this.repo, slug));
      return hadHeaders;
    }
    const stored = await credentials.read(await directory.require(this.repo, slug));
    const storedHeaders = stored?.header
      ? { [stored.header]: stored.value!, ...stored.others }
      : {};
    if (sameJson([...new Headers(storedHeaders)], [...new Headers(headers)])) return false;
    await audit("update", slug, () => credentials.set(this.repo, slug, credential));
    return true;
  }

  #readBase({ id }: Connection): Promise<AppliedSettings | undefined> {
    return readRecord(this.parts.content.store.reader, id, BASE_RECORD);
  }

  /** Writes the node and its merge base in one transaction. */
  #write(
    action: "create" | "update",
    slug: string,
    properties: JsonObject,
    base: AppliedSettings,
  ): Promise<unknown> {
    const { audit, content } = this.parts;
    const workspace = getConnectionWorkspace(this.repo);
    return audit(
      action,
      slug,
      () =>
        content.transact(SYSTEM_PRINCIPAL, workspace, async (branch) => {
          const editor = await branch.editor(SYSTEM);
          const path = connectionPath(slug);
          // Another node of the cluster may have created it from the same file since it was listed.
          const existing = await editor.reader.find(path);
          const { id } = action === "update" || (existing && readOwner(existing))
            ? await editor.update(path, { properties })
            : await editor.create(CONNECTIONS_FOLDER, {
              name: slug,
              node_type: CONNECTION_TYPE,
              properties,
            });
          await writeRecord(branch.transaction.db, id, BASE_RECORD, base);
        }),
    );
  }
}
