/** A branch's servers are copies, but the remote systems behind them are the real ones. */
import { missingScopes, type Principal } from "../../access/principal.ts";
import { FUNCTIONS } from "../../store/nodes/workspaces.ts";
import { FeatureCatalog } from "../features/feature-catalog.ts";
import type { FeatureSource } from "../features/feature-source.ts";
import { Catalog, type CatalogTool, isOffered } from "./catalog.ts";

/** A server's counterpart on the target branch. It has no catalog if it fails to load. */
interface TargetServer {
  public: boolean;
  scopes: string[];
  catalog?: Catalog;
}

function getFunctionKey({ functionRef }: CatalogTool): string | undefined {
  return functionRef && `${functionRef.workspace}${functionRef.path}`;
}

/** The catalog of `target`, if `principal` may use that server. */
function findOpenCatalog(
  target: TargetServer | undefined,
  principal: Principal,
): Catalog | undefined {
  const isOpen = target && (target.public || principal.kind !== "anonymous") &&
    missingScopes(principal, target.scopes).length === 0;
  return isOpen ? target.catalog : undefined;
}

/** A catalog that reaches a connection only for the callers that `target` lets reach it. */
export function restrictToTarget(
  tools: CatalogTool[],
  sources: FeatureSource[],
  target: TargetServer | undefined,
): Catalog {
  const toolsByFunction = Map.groupBy(target?.catalog?.tools ?? [], getFunctionKey);
  const findOffered = (key: string | undefined, principal: Principal): CatalogTool[] =>
    findOpenCatalog(target, principal)
      ? toolsByFunction.get(key)?.filter((tool) => isOffered(tool, principal)) ?? []
      : [];
  const restricted = tools.map((tool) => {
    const key = getFunctionKey(tool);
    const allowAnonymous = tool.allowAnonymous && target?.public &&
      (toolsByFunction.get(key) ?? []).some((original) => original.allowAnonymous);
    if (tool.connection) {
      const isVisibleTo = (principal: Principal): boolean =>
        tool.isVisibleTo?.(principal) !== false && findOffered(key, principal).length > 0;
      return { ...tool, allowAnonymous, isVisibleTo };
    }
    const canCallProxy = (principal: Principal, path: string): boolean =>
      findOffered(`${FUNCTIONS}${path}`, principal).length > 0 ||
      findOffered(key, principal).some((original) =>
        original.canCallProxy?.(principal, path) !== false
      );
    return { ...tool, allowAnonymous, canCallProxy };
  });
  const features = new FeatureCatalog(
    sources,
    (principal) => findOpenCatalog(target, principal)?.features,
  );
  return new Catalog(restricted, features);
}
