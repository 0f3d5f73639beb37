import type { Connection } from "../../connections/definition.ts";
import { editedBy, keyOf } from "../../connections/directory.ts";
import {
  loadFeatures,
  parseFeatureSignal,
  type StoredFeatures,
} from "../../connections/discovery/features.ts";
import { proxyFolder } from "../../connections/tool-names.ts";
import { isWithin } from "../../content/paths.ts";
import { Memo } from "../../platform/memo.ts";
import type { Change } from "../../store/engine/changes.ts";
import type { Sql } from "../../store/engine/database.ts";
import { type BranchRef, FUNCTIONS } from "../../store/nodes/workspaces.ts";
import type { CatalogTool } from "./catalog.ts";

const MAX_CONNECTIONS = 2000;
const MAX_VARIANTS = 16;

/**
 * The tools and features of each connection. There may be thousands, so they outlive a catalog, and
 * are dropped only when that connection, one of its proxies or one of its features changes.
 */
export class Reexports {
  readonly #byConnection = new Memo<Memo<CatalogTool[]>>(MAX_CONNECTIONS);
  readonly #features = new Memo<StoredFeatures>(MAX_CONNECTIONS);

  getFeatures(db: Sql, connection: Connection): Promise<StoredFeatures> {
    return this.#features.get(keyOf(connection), () => loadFeatures(db, connection));
  }

  /** `settings` is everything else that `build` depends on. */
  async getTools(
    { repo, branch }: BranchRef,
    slug: string,
    settings: unknown,
    build: () => Promise<CatalogTool[]>,
  ): Promise<CatalogTool[]> {
    const variants = await this.#byConnection.get(
      keyOf({ repo, slug }),
      () => Promise.resolve(new Memo(MAX_VARIANTS)),
    );
    return variants.get(JSON.stringify([branch, settings]), build);
  }

  handleChange(change: Change): void {
    if (change.kind === "signal") {
      if (change.topic === "features") this.#forget(change.repo, parseFeatureSignal(change).slug);
      if (change.topic !== "layout") return;
      this.#byConnection.clear();
      this.#features.clear();
      return;
    }
    const { repo, workspace, path, from = path } = change;
    const slugs = workspace === FUNCTIONS
      ? [path, from].flatMap((each) => {
        const slug = each.split("/")[2];
        return slug && isWithin(each, proxyFolder(slug)) ? slug : [];
      })
      : editedBy(change).map(({ slug }) => slug);
    for (const slug of slugs) this.#forget(repo, slug);
  }

  #forget(repo: string, slug: string): void {
    this.#byConnection.forget(keyOf({ repo, slug }));
    this.#features.forget(keyOf({ repo, slug }));
  }
}
