import { affectsAccess } from "../../access/access.ts";
import { USER_TYPE } from "../../access/definitions.ts";
import { editedBy } from "../../connections/directory.ts";
import { parseFeatureSignal } from "../../connections/discovery/features.ts";
import { FUNCTION_TYPE, SERVER_TYPE } from "../../content/built-in-types.ts";
import { nameOf, parentOf } from "../../content/paths.ts";
import { type Change, isBranchDeletion } from "../../store/engine/changes.ts";
import { FUNCTIONS, SERVERS, type WorkspaceRef } from "../../store/nodes/workspaces.ts";

/** Names for groups of listen streams, so that a change finds its streams without a search. */
export const topic = {
  repo: (repo: string): string => `repo ${repo}`,
  caller: (repo: string, id: string): string => `caller ${repo}/${id}`,
  /** Streams whose server offers tools of this connection. */
  connection: (repo: string, slug: string): string => `connection ${repo}/${slug}`,
  /** Streams that hold subscriptions at connections. */
  upstreams: (repo: string): string => `upstreams ${repo}`,
  session: (key: string): string => `session ${key}`,
  server: (repo: string, branch: string, nodeId: string): string =>
    `server ${repo}/${branch}/${nodeId}`,
  /** Streams on a branch other than `main`. They depend on its allow list and its target's servers. */
  branches: (repo: string): string => `branches ${repo}`,
  /** Streams whose server takes tools from this workspace. */
  functions: ({ repo, branch, workspace }: WorkspaceRef): string =>
    `functions ${repo}/${branch}/${workspace}`,
  node: ({ repo, branch, workspace }: WorkspaceRef, path: string): string =>
    `node ${repo}/${branch}/${workspace}${path}`,
};

/** The topics that a set of changes affects, by kind of effect. */
export interface Impact {
  /** Topics whose streams must be authorized again. */
  rights: Set<string>;
  tools: Set<string>;
  resources: Set<string>;
}

/** `exists` filters out topics without subscribers. */
export function computeImpact(
  changes: readonly Change[],
  exists: (name: string) => boolean,
): Impact {
  const impact: Impact = { rights: new Set(), tools: new Set(), resources: new Set() };
  const add = (kind: keyof Impact, name: string): void =>
    void (exists(name) && impact[kind].add(name));
  for (const change of changes) {
    const { repo } = change;
    if (change.kind === "signal") {
      if (affectsAccess(change) || isBranchDeletion(change)) add("rights", topic.repo(repo));
      if (change.topic === "layout") add("rights", topic.branches(repo));
      if (change.topic === "subscriptions" || change.topic === "log-level") {
        add("rights", topic.session(change.subject!));
      }
      if (change.topic === "features") {
        const { slug, affectsTools } = parseFeatureSignal(change);
        add("rights", topic.upstreams(repo));
        if (affectsTools) add("tools", topic.connection(repo, slug));
      }
      continue;
    }
    const paths = change.from === undefined ? [change.path] : [change.path, change.from];
    for (const path of paths) {
      add("resources", topic.node(change, path));
      if (parentOf(path) === "/") add("resources", topic.node(change, "/"));
      if (!affectsAccess(change)) continue;
      add(
        "rights",
        change.nodeType === USER_TYPE ? topic.caller(repo, nameOf(path)) : topic.repo(repo),
      );
    }
    if (change.kind === "reordered") continue;
    // Disabling a connection or one of its tools changes tool lists before any discovery.
    for (const { slug } of editedBy(change)) {
      add("tools", topic.connection(repo, slug));
      add("rights", topic.upstreams(repo));
    }
    if (change.nodeType === FUNCTION_TYPE) add("tools", topic.functions(change));
    if (change.nodeType === SERVER_TYPE && change.workspace === SERVERS) {
      add("rights", topic.server(repo, change.branch, change.id));
      add("rights", topic.upstreams(repo));
      add("tools", topic.branches(repo));
      add("tools", topic.server(repo, change.branch, change.id));
    }
  }
  return impact;
}

/** The impact to assume when the changes are unknown. */
export function computeTotalImpact(topics: Iterable<string>): Impact {
  const all = new Set(topics);
  return { rights: all, tools: all, resources: all };
}

export function listFunctionWorkspaces(dataWorkspaces: readonly string[]): string[] {
  return [...new Set([FUNCTIONS, ...dataWorkspaces])];
}
