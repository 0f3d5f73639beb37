/** Decides which connection each entry becomes, or why it becomes none. It does no I/O. */
import { CurrantError, invalid } from "../../platform/errors.ts";
import { foldText } from "../../platform/fold.ts";
import { canonicalJson } from "../../platform/json.ts";
import type { Entry } from "./client-file.ts";
import { type Draft, draftRemote, type EndpointDraft } from "./draft.ts";
import { type CommandEndpoint, parseEntry } from "./entry.ts";
import { Placeholders } from "./placeholders.ts";

const MAX_STEM_LENGTH = 43;

export interface SourcedEntry extends Entry {
  /** The path of its file, where entries of several files are planned together. */
  file?: string;
}

export interface PlanOptions<E extends SourcedEntry> {
  getValue(name: string, entry: E): string | undefined;
  /** Throws `VALIDATION_FAILED` with the reason to skip `entry`. */
  draftCommand(
    command: CommandEndpoint,
    context: { entry: E; slug: string; placeholders: Placeholders },
  ): EndpointDraft;
}

export type PlannedEntry<E extends SourcedEntry = SourcedEntry> = {
  entry: E;
  /** The names of its placeholders, and of those that have no value. */
  placeholders: string[];
  missing: string[];
} & ({ draft: Draft; reason?: undefined } | { draft?: undefined; reason: string });

/** The slug of `name`, numbered if `usedSlugs` has it, and added to `usedSlugs`. */
export function claimSlug(name: string, usedSlugs: Set<string>): string {
  const stem = (foldText(name).match(/[a-z0-9]+/g) ?? ["server"]).join("-")
    .slice(0, MAX_STEM_LENGTH).replace(/-$/, "");
  let slug = stem;
  for (let number = 2; usedSlugs.has(slug); number++) slug = `${stem}-${number}`;
  usedSlugs.add(slug);
  return slug;
}

export function planEntries<E extends SourcedEntry>(
  entries: E[],
  { getValue, draftCommand }: PlanOptions<E>,
): PlannedEntry<E>[] {
  const getKey = ({ file, project, name }: E): string => JSON.stringify([file, project, name]);
  const lastByKey = new Map(entries.map((entry) => [getKey(entry), entry]));
  const [usedSlugs, identities] = [new Set<string>(), new Set<string>()];

  function draftEntry(entry: E, placeholders: Placeholders): Draft {
    if (lastByKey.get(getKey(entry)) !== entry) throw invalid("A later entry has the same name.");
    const { endpoint, enabled, toolFilter, notes } = parseEntry(entry);
    const target = canonicalJson({ ...endpoint, env: [...endpoint.env] });
    // The same relative path names a different file in each project.
    const directory = target.includes("${workspaceFolder") ? getKey(entry) : "";
    const identity = canonicalJson([entry.name, target, directory, enabled, toolFilter]);
    if (identities.has(identity)) throw invalid("It is the same as an earlier entry.");
    identities.add(identity);
    // Claimed even if a value is missing, so that supplying it changes no other entry's slug.
    const slug = claimSlug(entry.name, usedSlugs);
    const draft = endpoint.kind === "remote"
      ? draftRemote(endpoint, placeholders)
      : draftCommand(endpoint, { entry, slug, placeholders });
    const title = entry.name.trim().slice(0, 200);
    return {
      ...draft,
      settings: { slug, title, enabled, tool_filter: toolFilter, ...draft.settings },
      notes: [...notes, ...draft.notes],
    };
  }

  return entries.map((entry) => {
    const placeholders = new Placeholders((name) => getValue(name, entry), entry.inputs);
    let outcome: { draft: Draft } | { reason: string };
    try {
      outcome = { draft: draftEntry(entry, placeholders) };
    } catch (error) {
      if (!(error instanceof CurrantError)) throw error;
      outcome = { reason: error.message };
    }
    const { names, missing } = placeholders;
    return { entry, placeholders: [...names], missing: [...missing], ...outcome };
  });
}
