import type { z } from "zod";
import { type Principal, requireAdmin } from "../access/principal.ts";
import { sharedFault } from "../content/branches/shared-nodes.ts";
import type { BranchTransaction, Content } from "../content/content.ts";
import { type BranchRef, SYSTEM } from "../store/nodes/workspaces.ts";
import type { Resolutions } from "./conflicts.ts";
import { brokenPackage, type Finding, findingAt } from "./findings.ts";
import { loadInstallTarget } from "./install-target.ts";
import { Installer } from "./installer.ts";
import type { Mode } from "./modes.ts";
import type { Package, PackageWorkspace } from "./package.ts";
import type { OnProgress } from "./progress.ts";
import type { installReportSchema } from "./report.ts";
import { type Checks, validatePackage } from "./validation/validate.ts";

export interface InstallOptions extends BranchRef, Checks, Resolutions {
  mode: Mode;
  /** Does all of the install, and then undoes it. */
  dryRun?: boolean;
  /** Lets a user of the package take the id of a deleted user. */
  inherit?: boolean;
  onProgress?: OnProgress;
}

export type InstallReport = z.output<typeof installReportSchema>;

/** Thrown to undo a transaction that went well. */
class Rehearsed {
  constructor(readonly installer: Installer) {}
}

/** Leaves out the nodes that are written on `main` alone, and adds them to `skipped`. */
function forBranch(contents: Package, ref: BranchRef, skipped: Finding[]): Package {
  const workspaces = new Map<string, PackageWorkspace>();
  for (const [workspace, all] of contents.workspaces) {
    const nodes = new Map(all.nodes);
    for (const { path, origin, from } of all.nodes.values()) {
      const fault = sharedFault({ ...ref, workspace }, path);
      if (!fault) continue;
      nodes.delete(path);
      if (from !== "folder") skipped.push(findingAt("skipped", origin, fault));
    }
    workspaces.set(workspace, { ...all, nodes });
  }
  return { ...contents, workspaces };
}

/**
 * Installs all of a package in one transaction, or changes nothing and throws: `VALIDATION_FAILED`
 * for errors in the package, `MERGE_CONFLICT` for an unresolved conflict on a definition.
 */
export async function installPackage(
  content: Content,
  principal: Principal,
  contents: Package,
  options: InstallOptions,
): Promise<InstallReport> {
  const { repo, branch, mode, dryRun, onProgress } = options;
  requireAdmin(principal, repo);
  const { name = "", version = "" } = contents.manifest ?? {};
  const target = await loadInstallTarget(content, { repo, branch, package: name }, mode);
  onProgress?.({ stage: "checking" });
  const { errors, warnings, skipped } = await validatePackage(contents, options, target);
  if (errors.length > 0) throw brokenPackage(errors);

  const writable = forBranch(contents, { repo, branch }, skipped);
  const { tally, steps } = await applyPackage(content, principal, writable, options);
  const report = { name, version, mode, ...tally, warnings, skipped };
  return dryRun ? { ...report, dry_run: true, changes: steps } : report;
}

/** The transaction of `installPackage`, for a package that `validatePackage` has accepted. */
export function applyPackage(
  content: Content,
  principal: Principal,
  contents: Package,
  options: Omit<InstallOptions, keyof Checks>,
): Promise<Installer> {
  const { repo, branch, mode, dryRun, onProgress } = options;
  const installation = { repo, branch, package: contents.manifest!.name };
  const total = contents.workspaces.values().reduce((sum, { nodes }) => sum + nodes.size, 0);
  let done = 0;
  const advance = (): void => onProgress?.({ stage: "installing", done: done++, total });
  async function writePackage(transaction: BranchTransaction): Promise<Installer> {
    const installer = new Installer(transaction, installation, mode, options);
    advance();
    await installer.loadRecords();
    // Deleting comes first, so that a renamed file can take over its old node's unique values.
    if (mode !== "skip") await installer.dropMissing(contents);
    await installer.putWorkspaces(contents);
    // Node types live in raisin:system, and the rest is held to them.
    const inOrder = [...contents.workspaces]
      .sort(([a], [b]) => Number(b === SYSTEM) - Number(a === SYSTEM));
    for (const [name, workspace] of inOrder) await installer.putNodes(name, workspace, advance);
    installer.requireSuccess();
    // Applies changed unique constraints to existing nodes, as the commit would.
    await transaction.layout();
    if (dryRun) throw new Rehearsed(installer);
    return installer;
  }
  onProgress?.({ stage: "waiting" });
  // Dropping a connection from its package confirms that its tools are deleted too.
  return content.transact(principal, { repo, branch }, writePackage, {
    force: true,
    isIsolated: true,
    isCancellable: true,
    inherit: options.inherit,
  })
    .catch((thrown) => thrown instanceof Rehearsed ? thrown.installer : Promise.reject(thrown));
}
