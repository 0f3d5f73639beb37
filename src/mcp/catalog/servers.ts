import { type ConnectionDirectory, editedBy } from "../../connections/directory.ts";
import { spaceIn } from "../../content/branch-layout.ts";
import { FUNCTION_TYPE, SERVER_TYPE } from "../../content/built-in-types.ts";
import type { Content } from "../../content/content.ts";
import { CurrantError, quote } from "../../platform/errors.ts";
import { ROOT_ALL_OF_WARNING } from "../../protocol/modern-codec.ts";
import { logger } from "../../platform/log.ts";
import { Memo } from "../../platform/memo.ts";
import { checkSchema, describeIssues, stringList } from "../../platform/validation/schema.ts";
import { findBranch } from "../../store/nodes/branches.ts";
import type { NodeChange } from "../../store/engine/changes.ts";
import { type BranchRef, FUNCTIONS, getBranchKey, SERVERS } from "../../store/nodes/workspaces.ts";
import type { Node } from "../../store/nodes/nodes.ts";
import { selectAll } from "../../store/nodes/scans.ts";
import { Catalog } from "./catalog.ts";
import { FeatureCatalog } from "../features/feature-catalog.ts";
import type { RateLimitRule } from "../rate-limits.ts";
import { Reexports } from "./reexports.ts";
import { type ServerDefinition, serverSchema } from "./server-definition.ts";
import { assembleCatalog } from "./server-tools.ts";
import { restrictToTarget } from "./target-restrictions.ts";
import { ToolSearch } from "../tool-search/tool-search.ts";

const log = logger("mcp");

export interface ServerRef extends BranchRef {
  slug: string;
}

/** What is known of a server even if it fails to load, so that access to it is still checked. */
interface ServerSummary extends ServerRef {
  public: boolean;
  scopes: string[];
  /** The `allow` list of its branch. */
  branchScopes: readonly string[];
  name: string;
  nodeId: string;
  /** The path of its node. */
  path: string;
}

export interface LoadedServer extends ServerSummary {
  definition: ServerDefinition;
  catalog: Catalog;
  /** With `tool_search`, what clients are shown in place of the catalog. */
  search?: ToolSearch;
  /** Functions that meant to be offered here, and why they are not. */
  warnings: string[];
  /** The ids of the connections in its `connections`. */
  reexports: string[];
  /** Its own rate limit, and those of its counterparts on the target branches. */
  rateLimits: RateLimitRule[];
  error?: undefined;
}

export type Server = LoadedServer | (ServerSummary & { error: string });

interface Branch {
  /** The branch that it merges into. */
  target: string | undefined;
  allow: readonly string[];
  nodesBySlug: ReadonlyMap<string, Node>;
  compiled: Memo<Server>;
}

function summarizeServer(
  { repo, branch }: BranchRef,
  slug: string,
  { id, name, path, properties }: Node,
  branchScopes: readonly string[],
): ServerSummary {
  return {
    repo,
    branch,
    slug,
    name: typeof properties.name === "string" ? properties.name : name,
    nodeId: id,
    path,
    public: properties.public === true,
    scopes: stringList.safeParse(properties.scopes).data ?? [],
    branchScopes,
  };
}

async function loadServerNodes(content: Content, ref: BranchRef): Promise<Map<string, Node>> {
  const space = spaceIn(await content.layout(ref), SERVERS);
  const nodes = new Map<string, Node>();
  for (const node of await selectAll(content.store.reader, space, { nodeType: SERVER_TYPE })) {
    // A node without a slug is found by its name, to report that, unless another has that slug.
    const { slug } = node.properties;
    if (typeof slug === "string") nodes.set(slug, node);
    else nodes.getOrInsert(node.name, node);
  }
  return nodes;
}

/** Each branch's servers, compiled at first use and dropped when what they are made of changes. */
export class Servers {
  readonly #branches = new Memo<Branch>(1000);
  readonly #reexports = new Reexports();
  readonly #widgetPaths = new Set<string>();

  constructor(
    private readonly content: Content,
    private readonly directory: ConnectionDirectory,
  ) {
    content.store.onChange((changes) => {
      for (const change of changes) {
        this.#reexports.handleChange(change);
        if (change.kind === "signal") {
          if (change.topic === "layout") this.#branches.clear();
          if (change.topic === "features") this.#forgetRepo(change.repo);
        } else if (editedBy(change).length > 0) this.#branches.clear();
        else if (change.workspace === SERVERS) {
          // A branch's servers depend on those of its target.
          this.#forgetRepo(change.repo);
        } else if (this.#dependsOn(change)) this.#branches.forget(getBranchKey(change));
      }
    });
  }

  async find(ref: BranchRef, slug: string): Promise<Server | undefined> {
    const { target, allow, nodesBySlug, compiled } = await this.#branch(ref);
    const node = nodesBySlug.get(slug);
    return node &&
      compiled.get(
        slug,
        () => this.#compile(summarizeServer(ref, slug, node, allow), node, target),
      );
  }

  async list(ref: BranchRef): Promise<Server[]> {
    const slugs = [...(await this.#branch(ref)).nodesBySlug.keys()];
    return (await Promise.all(slugs.map((slug) => this.find(ref, slug)))).filter((server) =>
      !!server
    );
  }

  /** The servers whose own properties are invalid. Unlike `list`, it compiles no catalog. */
  async listInvalid(ref: BranchRef): Promise<{ path: string; message: string }[]> {
    return [...(await this.#branch(ref)).nodesBySlug.values()].flatMap(({ path, properties }) => {
      const { faults } = checkSchema(serverSchema, properties);
      return faults ? { path, message: `The server is invalid: ${describeIssues(faults)}` } : [];
    });
  }

  #forgetRepo(repo: string): void {
    this.#branches.forgetAll(getBranchKey({ repo, branch: "" }));
  }

  #dependsOn({ workspace, nodeType, path, from }: NodeChange): boolean {
    return workspace === FUNCTIONS || nodeType === FUNCTION_TYPE ||
      this.#widgetPaths.has(path) || this.#widgetPaths.has(from ?? "");
  }

  #branch(ref: BranchRef): Promise<Branch> {
    return this.#branches.get(getBranchKey(ref), async () => {
      const { from, allow = [] } = await findBranch(this.content.store.reader, ref) ?? {};
      const nodesBySlug = await loadServerNodes(this.content, ref);
      const compiled = new Memo<Server>(Math.max(nodesBySlug.size, 1));
      return { target: from ?? undefined, allow, nodesBySlug, compiled };
    });
  }

  /** The server on `branch` that has the same node, or else the same slug. */
  async #findCounterpart(
    { repo, nodeId, slug }: ServerSummary,
    branch: string,
  ): Promise<Server | undefined> {
    const { nodesBySlug } = await this.#branch({ repo, branch });
    const sameNode = nodesBySlug.entries().find(([, { id }]) => id === nodeId);
    return this.find({ repo, branch }, sameNode?.[0] ?? slug);
  }

  async #compile(summary: ServerSummary, node: Node, target: string | undefined): Promise<Server> {
    const { value: definition, faults } = checkSchema(serverSchema, node.properties);
    if (faults) return { ...summary, error: describeIssues(faults) };
    const warnings: string[] = [];
    const onWarning = (message: string): void => {
      warnings.push(message);
      log.warn("Server {slug}: {message}", { slug: summary.slug, message });
    };
    try {
      const { tools, sources } = await assembleCatalog({
        content: this.content,
        directory: this.directory,
        reexports: this.#reexports,
        ref: summary,
        definition,
        onWidget: (path) => this.#widgetPaths.add(path),
        onWarning,
      });
      for (const { definition: { name, inputSchema } } of tools) {
        if (!inputSchema.allOf) continue;
        onWarning(`${quote(name)}: ${ROOT_ALL_OF_WARNING}`);
      }
      const found = await Promise.all(
        definition.connections.map(({ slug }) => this.directory.find(summary.repo, slug)),
      );
      const reexports = found.flatMap((connection) =>
        connection && !connection.invalid ? connection.id : []
      );
      const counterpart = target === undefined
        ? undefined
        : await this.#findCounterpart(summary, target);
      const catalog = target === undefined
        ? new Catalog(tools, new FeatureCatalog(sources))
        : restrictToTarget(tools, sources, counterpart);
      const rateLimits = [
        ...definition.rate_limit
          ? [{ server: summary, perMinute: definition.rate_limit.per_minute }]
          : [],
        ...counterpart && counterpart.error === undefined ? counterpart.rateLimits : [],
      ];
      const search = definition.tool_search ? new ToolSearch(catalog) : undefined;
      return { ...summary, definition, catalog, search, warnings, reexports, rateLimits };
    } catch (error) {
      if (error instanceof CurrantError && error.status === 400) {
        return { ...summary, error: error.message };
      }
      throw error;
    }
  }
}
