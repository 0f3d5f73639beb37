/** Which connections a client's file created, and which entry each of them belongs to. */
import { z } from "zod";
import { redactUrl } from "../../platform/secrets/url-secrets.ts";
import type { Node } from "../../store/nodes/nodes.ts";
import { getAddress } from "../definition.ts";
import type { PlannedEntry, SourcedEntry } from "./plan.ts";

/** The node property that marks a connection as a file's. Removing it detaches the connection. */
export const OWNER_PROPERTY = "client_entry";

/** A list, since the members of an unknown property must not read as restrictions. */
const ownerSchema = z.tuple([z.string(), z.string(), z.string().optional()]);

export type Owner = [file: string, name: string, project?: string];

export function createOwner({ file, name, project }: SourcedEntry): Owner {
  return project === undefined ? [file!, name] : [file!, name, project];
}

export function readOwner({ properties }: Node): Owner | undefined {
  return ownerSchema.safeParse(properties[OWNER_PROPERTY]).data;
}

/**
 * Pairs entries with the nodes that they created. Slugs are not compared: they are numbered in file
 * order, so an edit could hand one server's tokens and filters to another.
 */
export function matchOwnedNodes(entries: PlannedEntry[], nodes: Node[]): Map<PlannedEntry, Node> {
  const matches = new Map<PlannedEntry, Node>();
  const unmatched = new Set(nodes.filter(readOwner));
  function matchBy(
    candidates: PlannedEntry[],
    getEntryKey: (planned: PlannedEntry) => unknown,
    getNodeKey: (node: Node) => unknown,
  ): void {
    const nodesByKey = Map.groupBy(unmatched, (node) => JSON.stringify(getNodeKey(node)));
    for (const planned of candidates.filter((planned) => !matches.has(planned))) {
      const node = nodesByKey.get(JSON.stringify(getEntryKey(planned)))?.shift();
      if (!node) continue;
      matches.set(planned, node);
      unmatched.delete(node);
    }
  }
  const drafted = entries.filter(({ draft }) => draft);
  matchBy(drafted, ({ entry }) => createOwner(entry), readOwner);
  // The file was moved, or the entry was moved to another file.
  matchBy(
    drafted,
    ({ entry, draft }) => [entry.name, redactUrl(getAddress(draft!.settings))],
    (node) => [readOwner(node)![1], getAddress(node.properties)],
  );
  matchBy(entries, ({ entry }) => createOwner(entry), readOwner);
  return matches;
}
