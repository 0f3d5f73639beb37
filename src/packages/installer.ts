import { spaceIn } from "../content/branch-layout.ts";
import { sharedFault } from "../content/branches/shared-nodes.ts";
import { CONNECTION_TYPE, FILE_PROPERTY } from "../content/built-in-types.ts";
import type { BranchTransaction } from "../content/content.ts";
import type { Editor } from "../content/editor.ts";
import { type NodeTypes, withDefaults } from "../content/node-types.ts";
import { parentOf } from "../content/paths.ts";
import { Powers } from "../content/power.ts";
import { prefetchWrite } from "../content/prefetch.ts";
import { haveSameClaims, releaseUniqueValues, uniqueProperties } from "../content/uniqueness.ts";
import { nodeFaults } from "../content/validation.ts";
import { CurrantError } from "../platform/errors.ts";
import { canonicalJson, sameJson } from "../platform/json.ts";
import { pacer } from "../platform/pace.ts";
import type { ValidationIssue } from "../platform/validation/schema.ts";
import { sha256 } from "../platform/secrets/tokens.ts";
import { PREFETCH_PAGE_SIZE } from "../store/engine/batch-loader.ts";
import type { WriteSql } from "../store/engine/database.ts";
import { createFingerprint, expandBase, type NodeContent } from "../store/tables/fingerprints.ts";
import * as installed from "../store/tables/installed.ts";
import type { Installation, Installed } from "../store/tables/installed.ts";
import type { WorkspaceSettings } from "../store/nodes/workspaces.ts";
import { getNodeCache } from "../store/nodes/node-cache.ts";
import { findNodeById, findNodeByPath, type Node, type StoredNode } from "../store/nodes/nodes.ts";
import {
  createConflictError,
  findResolution,
  type InstallConflict,
  type NodeAddress,
  type Resolutions,
} from "./conflicts.ts";
import { brokenPackage, createFindings, type Finding, findingAt } from "./findings.ts";
import type { Mode } from "./modes.ts";
import {
  type Package,
  type PackageNode,
  type PackageWorkspace,
  shippedProperties,
} from "./package.ts";
import { planKeepingStore, planSync, type SyncInput, type SyncPlan } from "./reconcile.ts";
import type { Step, Tally } from "./report.ts";

interface WorkspaceContext {
  editor: Editor;
  types: NodeTypes;
  powers: Powers;
  /** The package's nodes in this workspace, by path. */
  nodes?: PackageWorkspace["nodes"];
}

interface NodePlan extends SyncPlan {
  input: SyncInput;
  current?: StoredNode;
}

const SETTINGS_PATH = "";

function toContent({ description, allowed_node_types }: WorkspaceSettings): NodeContent {
  return { node_type: "", properties: { description, allowed_node_types } };
}

function hashWholeSettings({ properties }: NodeContent): string {
  return sha256(canonicalJson([properties.description, properties.allowed_node_types]));
}

function getRecordKey({ workspace, path }: NodeAddress): string {
  return workspace + path;
}

/** Whether a node decides what runs or who has access, as a role or a function's code does. */
async function isDefinition(
  { powers }: WorkspaceContext,
  node: Pick<Node, "node_type" | "path">,
): Promise<boolean> {
  return node.node_type === CONNECTION_TYPE || (await powers.of(node as Node)).length > 0;
}

/** Carries one package into one transaction, and remembers what it put where. */
export class Installer {
  readonly tally: Tally = {
    created: 0,
    updated: 0,
    deleted: 0,
    unchanged: 0,
    kept: 0,
    conflicts: [],
  };
  readonly steps: Step[] = [];
  readonly #records = new Map<string, Installed>();
  readonly #definitionConflicts: InstallConflict[] = [];
  readonly #writeErrors: Finding[] = [];
  readonly #pace = pacer();
  readonly #db: WriteSql;

  constructor(
    private readonly branch: BranchTransaction,
    private readonly installation: Installation,
    private readonly mode: Mode,
    private readonly resolutions: Resolutions,
  ) {
    this.#db = branch.transaction.db;
  }

  async loadRecords(): Promise<void> {
    for await (const page of installed.listInstalled(this.#db, this.installation)) {
      for (const record of page) {
        const shared = sharedFault({ ...this.installation, ...record }, record.path);
        if (!shared) this.#records.set(getRecordKey(record), record);
      }
      await this.#pace();
    }
  }

  /** Deletes what the package no longer has, children first. */
  async dropMissing({ workspaces }: Package): Promise<void> {
    const contexts = new Map<string, WorkspaceContext>();
    for (const record of [...this.#records.values()].reverse()) {
      const { workspace, path } = record;
      const nodes = workspaces.get(workspace)?.nodes;
      if (path === SETTINGS_PATH || nodes?.has(path)) continue;
      if (!contexts.has(workspace)) {
        contexts.set(workspace, await this.#openWorkspace(workspace, nodes));
      }
      await this.#dropNode(contexts.get(workspace)!, record);
      await this.#pace();
    }
  }

  async putWorkspaces({ workspaces }: Package): Promise<void> {
    const { spaces: known } = await this.branch.layout();
    for (const [name, { settings }] of workspaces) {
      if (!known.has(name)) {
        await this.branch.putWorkspace(name, settings ?? {});
        this.#addStep("create", { workspace: name, path: SETTINGS_PATH });
      }
    }
    const { spaces } = await this.branch.layout();
    for (const [name, { settings }] of workspaces) {
      if (settings) await this.#putSettings(name, settings, spaces.get(name)!);
    }
  }

  async putNodes(name: string, { nodes }: PackageWorkspace, onNode: () => void): Promise<void> {
    const context = await this.#openWorkspace(name, nodes);
    const { editor, types } = context;
    // A unique value may pass from one node to another, whichever of them is written first.
    const anyUnique = types.keys().some((type) => uniqueProperties(types, type).length > 0);
    for (const node of anyUnique && this.#records.size > 0 ? this.#prefetchNodes(context) : []) {
      const { write, current } = await this.#planNode(context, node, this.mode);
      if (!write || !current || haveSameClaims(types, current, write)) continue;
      await releaseUniqueValues(this.#db, editor.space, types, current);
    }
    const failedPaths = new Set<string>();
    for (const node of this.#prefetchNodes(context)) {
      try {
        if (failedPaths.has(parentOf(node.path))) failedPaths.add(node.path);
        else await this.#putNode(context, node, this.mode);
        onNode();
      } catch (error) {
        if (!(error instanceof CurrantError) || error.status >= 500) throw error;
        failedPaths.add(node.path);
        for (const finding of toFindings(node, error)) this.#writeErrors.push(finding);
      }
    }
  }

  /** Throws if the transaction must be rolled back. A conflict can be why a write was refused. */
  requireSuccess(): void {
    if (this.#definitionConflicts.length > 0) throw createConflictError(this.#definitionConflicts);
    if (this.#writeErrors.length > 0) throw brokenPackage(this.#writeErrors);
  }

  async #openWorkspace(name: string, nodes: WorkspaceContext["nodes"]): Promise<WorkspaceContext> {
    const [editor, layout] = [await this.branch.editor(name), await this.branch.layout()];
    const powers = new Powers(this.#db, layout, spaceIn(layout, name));
    return { editor, types: layout.types, powers, nodes };
  }

  /** Yields the package's nodes, and loads what writing them reads one page at a time. */
  *#prefetchNodes({ editor: { space }, types, nodes }: WorkspaceContext): Generator<PackageNode> {
    const all = [...nodes!.values()];
    for (let start = 0; start < all.length; start += PREFETCH_PAGE_SIZE) {
      const page = all.slice(start, start + PREFETCH_PAGE_SIZE);
      for (const node of page) {
        prefetchWrite(this.#db, space, types, { path: node.path });
        prefetchWrite(this.#db, space, types, { parentPath: parentOf(node.path), node });
      }
      yield* page;
    }
  }

  async #putSettings(
    workspace: string,
    settings: WorkspaceSettings,
    storedSettings: WorkspaceSettings,
  ): Promise<void> {
    const address = { workspace, path: SETTINGS_PATH };
    const [shipped, stored] = [toContent(settings), toContent(storedSettings)];
    const record = this.#records.get(getRecordKey(address));
    const isUnset = !record && sameJson(stored.properties, {}) && !sameJson(stored, shipped);
    const content = { shipped, expected: shipped, current: isUnset ? undefined : stored };
    const { write, conflict, getBase } = planSync(this.mode, {
      ...content,
      base: record && expandBase(record, content, hashWholeSettings),
      getResolution: () => findResolution(this.resolutions, address),
      isValid: () => true,
    });
    if (conflict) this.tally.conflicts.push({ ...address, reason: conflict });
    if (write) {
      if (!await this.branch.putWorkspace(workspace, write.properties as WorkspaceSettings)) {
        const reason = "Other branches share its settings. Install on main for those.";
        return void this.tally.conflicts.push({ ...address, reason });
      }
      this.#addStep("update", address);
    }
    if (getBase) await this.#saveRecord({ ...getBase(write ?? stored), ...address, nodeId: null });
  }

  async #dropNode(context: WorkspaceContext, record: Installed): Promise<void> {
    const { editor, nodes } = context;
    const node = record.nodeId && await findNodeById(this.#db, editor.space, record.nodeId) ||
      await findNodeByPath(this.#db, editor.space, record.path);
    if (node && nodes?.has(node.path)) {
      // The store and the package moved it to the same path, so its base applies there.
      const moved = { ...record, path: node.path };
      if (!this.#records.has(getRecordKey(moved))) {
        await this.#saveRecord(moved);
        this.#records.set(getRecordKey(moved), moved);
      }
    } else if (
      node && (await installed.listInstallers(this.#db, editor.space, record.path)).length === 1
    ) {
      const edit = describeEdit(node, record);
      const overwrites = edit && this.mode === "overwrite" && await isDefinition(context, node);
      const cause = (!overwrites && edit) ||
        (node.has_children && "there are nodes beneath it, which would be deleted with it");
      const side = cause ? findResolution(this.resolutions, record) : "package";
      if (!side) {
        return this.#addConflict(context, record, `The package dropped it, but ${cause}.`, [node]);
      }
      if (side === "store") this.tally.kept++;
      else {
        this.tally.deleted += (await editor.delete(node.path)).count;
        this.#addStep("delete", node);
      }
    }
    await installed.deleteInstalled(this.#db, this.installation, record);
  }

  async #planNode(
    { editor, types }: WorkspaceContext,
    node: PackageNode,
    mode: Mode,
  ): Promise<NodePlan> {
    await this.#pace();
    const { node_type } = node;
    const shipped = { node_type, properties: shippedProperties(node) };
    const properties = withDefaults(types.get(node_type), shipped.properties, "all");
    const current = await getNodeCache(this.#db, editor.space).findNode(node.path);
    const content = { shipped, expected: { node_type, properties }, current };
    const record = this.#records.get(getRecordKey(node));
    const base = record && expandBase(record, content);
    const input: SyncInput = {
      ...content,
      base,
      getResolution: () => findResolution(this.resolutions, node),
      isValid: (merged) => nodeFaults(types, { ...node, ...merged }).length === 0,
    };
    // A directory without a node file accepts any existing node, unless it has just lost that file.
    const acceptsAny = node.from === "folder" && current &&
      (!base || base.shipped === createFingerprint(shipped));
    return { ...planSync(acceptsAny ? "skip" : mode, input), input, current };
  }

  async #putNode(context: WorkspaceContext, node: PackageNode, mode: Mode): Promise<void> {
    const { input, current, ...initialPlan } = await this.#planNode(context, node, mode);
    const parentPath = parentOf(node.path);
    let plan: SyncPlan = initialPlan;
    if (
      plan.write && !current && parentPath !== "/" &&
      !await getNodeCache(this.#db, context.editor.space).findSummary(parentPath)
    ) {
      const side = mode === "overwrite" ? "package" : input.getResolution();
      if (side === "package") {
        await this.#putNode(context, context.nodes!.get(parentPath)!, "overwrite");
        return this.#putNode(context, node, mode);
      }
      plan = side
        ? planKeepingStore(input)
        : { conflict: "Its parent was deleted or moved in the store." };
    }
    const { write, conflict, isUnchanged, getBase } = plan;
    if (conflict) await this.#addConflict(context, node, conflict, [node, current ?? node]);
    else if (!write) this.tally[isUnchanged ? "unchanged" : "kept"]++;
    const recordedId = this.#records.get(getRecordKey(node))?.nodeId ?? null;
    const result = write
      ? await this.#writeNode(context, withContent(node, write), current, recordedId, mode)
      : current;
    if (!getBase || (write && !result)) return;
    const { workspace, path } = node;
    const nodeId = write || isUnchanged ? result!.id : recordedId ?? result?.id ?? null;
    await this.#saveRecord({ ...getBase(result), workspace, path, nodeId });
  }

  async #writeNode(
    { editor }: WorkspaceContext,
    node: PackageNode,
    current: Node | undefined,
    recordedId: string | null,
    mode: Mode,
  ): Promise<Node | undefined> {
    if (!current) {
      const moved = recordedId && await findNodeById(this.#db, editor.space, recordedId);
      if (!moved) {
        this.tally.created++;
        this.#addStep("create", node);
        return editor.create(parentOf(node.path), node);
      }
      // A second copy would clash with its unique values.
      if (mode === "skip") return void this.tally.kept++;
      await editor.move(moved.path, parentOf(node.path), node.name);
    }
    this.tally.updated++;
    this.#addStep("update", node);
    return editor.update(node.path, { ...node, replace: true });
  }

  #addStep(action: Step["action"], { workspace, path }: NodeAddress): void {
    this.steps.push({ action, workspace, path });
  }

  /** The conflict fails the install if any of `versions` is a definition. */
  async #addConflict(
    context: WorkspaceContext,
    { workspace, path }: NodeAddress,
    reason: string,
    versions: Pick<Node, "node_type" | "path">[],
  ): Promise<void> {
    const results = await Promise.all(versions.map((node) => isDefinition(context, node)));
    const conflicts = results.includes(true) ? this.#definitionConflicts : this.tally.conflicts;
    conflicts.push({ workspace, path, reason });
  }

  async #saveRecord(record: Installed): Promise<void> {
    const previous = this.#records.get(getRecordKey(record));
    const fields = ["nodeId", "shipped", "stored"] as const;
    if (fields.every((field) => record[field] === previous?.[field])) return;
    await installed.putInstalled(this.#db, this.installation, record);
  }
}

/** How the store changed an installed node, if it did. */
function describeEdit(node: Node, record: Installed): string | undefined {
  if (node.path !== record.path) {
    return `it was moved in the store, to ${JSON.stringify(node.path)}`;
  }
  const { stored } = expandBase(record, { current: node });
  if (node.id !== record.nodeId || createFingerprint(node) !== stored) {
    return "it was edited in the store";
  }
}

/** `node` with merged content. Its bytes are uploaded only if `content` describes them. */
function withContent(node: PackageNode, content: NodeContent): PackageNode {
  const shippedFile = shippedProperties(node)[FILE_PROPERTY];
  const file = sameJson(content.properties[FILE_PROPERTY], shippedFile) ? node.file : undefined;
  return { ...node, ...content, file };
}

/** Locates a refused write at the properties that the error names, or else at the node. */
function toFindings(node: PackageNode, error: CurrantError): Finding[] {
  const faults = error.details?.faults as ValidationIssue[] | undefined;
  return faults?.length
    ? createFindings("error", node.propertiesOrigin, faults)
    : [findingAt("error", node.origin, error.message)];
}
