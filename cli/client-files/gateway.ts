/** Serves the client files of `serve --mcp-config` as one gateway. */
import { setTimeout as delay } from "node:timers/promises";
import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import {
  ConnectionSync,
  type SyncedEntry,
  type SyncReport,
} from "../../src/connections/import/sync.ts";
import { renewUrlRevision } from "../../src/connections/sealed-urls.ts";
import { CurrantError } from "../../src/platform/errors.ts";
import { sameJson } from "../../src/platform/json.ts";
import { type BranchRef, SERVERS } from "../../src/store/nodes/workspaces.ts";
import { audited } from "../audited.ts";
import type { Currant } from "../server/currant.ts";
import { type Watcher, watchPaths } from "../server/watch.ts";
import {
  findGatewayNode,
  GATEWAY_SLUG,
  hasCurrentSlugs,
  isManagedGateway,
  writeGatewayNode,
} from "./gateway-server.ts";
import { applyClientFiles, type ClientFiles, loadClientFiles } from "./load.ts";
import { skipSelfReferences } from "./self-reference.ts";
import { describeEntries } from "./summary.ts";

/** A first discovery may include the download of a package. */
const FIRST_DISCOVERY_TIMEOUT_MS = 60_000;
/** For an unchanged connection that has been checked before. Its stored tools are served meanwhile. */
const REDISCOVERY_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 25;

export interface GatewayOptions {
  ref: BranchRef;
  /** The addresses at which clients reach this server. */
  baseUrls: string[];
  /** Resolves when the process is asked to stop, which ends the wait for discoveries. */
  stopped: Promise<void>;
  watch?: boolean;
}

class Gateway {
  #isStopped = false;

  /** `clientFiles` is already applied to the configuration of `currant`. */
  constructor(
    private readonly currant: Currant,
    private clientFiles: ClientFiles,
    private readonly options: GatewayOptions,
  ) {
    options.stopped.then(() => this.#isStopped = true);
  }

  /** Creates or updates the connections and the server. Returns the summary to print. */
  start(): Promise<string> {
    return this.#sync(this.clientFiles, () => true);
  }

  /** Reads the files again, and restarts and rediscovers what changed. Undefined if nothing did. */
  async reload(): Promise<string | undefined> {
    const previous = this.clientFiles;
    const next = await loadClientFiles(previous.options);
    // Some clients rewrite their file constantly, for settings other than servers.
    const [before, after] = [previous, next].map((
      { entries, commands },
    ) => [entries, [...commands]]);
    if (sameJson(before, after)) return undefined;
    applyClientFiles(this.currant.config, this.clientFiles = next, previous);
    const changedSlugs = new Set<string | undefined>();
    for (const connection of await this.currant.directory.list(this.options.ref.repo)) {
      if (connection.invalid || !connection.command) continue;
      const { command, slug } = connection;
      if (sameJson(previous.commands.get(command), next.commands.get(command))) continue;
      await this.#audit(
        `update command ${command}`,
        () =>
          this.currant.directory.amend(connection.repo, slug, async (current, { db }) => {
            await renewUrlRevision(db, current);
            // The node's write drops the cached connection, which depends on the command.
            return { command };
          }),
      );
      changedSlugs.add(slug);
    }
    return this.#sync(next, ({ slug, changed }) => changed || changedSlugs.has(slug));
  }

  async #sync(
    { files, entries }: ClientFiles,
    needsDiscovery: (entry: SyncedEntry) => boolean,
  ): Promise<string> {
    const { currant, options: { ref, baseUrls } } = this;
    const urls = baseUrls.map((base) => `${base}/mcp/${ref.repo}/${ref.branch}/${GATEWAY_SLUG}`);
    const sync = new ConnectionSync({
      ...currant,
      audit: (action, slug, write) => this.#audit(`${action} connection ${slug}`, write),
    }, ref.repo);
    const serverExists = !!await findGatewayNode(currant, ref);
    const report = await sync.run(
      files,
      skipSelfReferences(entries, urls),
      // The server detects a loop only through a connection that it lists.
      async (report) => serverExists && await this.#syncServer(report),
    );
    const pendingSlugs = await Promise.all(
      report.entries.filter((entry) => !entry.reason && needsDiscovery(entry))
        .map(({ slug, changed }) => this.#discover(slug!, changed)),
    );
    // A new server appears only with its tools, because a client may cache an empty list.
    const isManaged = await this.#syncServer(report);
    return describeEntries(currant, ref.repo, {
      ...report,
      isManaged,
      pendingSlugs: pendingSlugs.flat(),
    });
  }

  /** Returns false, and changes nothing, if no file created the node that is there. */
  async #syncServer({ entries }: SyncReport): Promise<boolean> {
    const slugs = entries.flatMap(({ slug }) => slug ?? []);
    const { currant, options: { ref } } = this;
    const node = await findGatewayNode(currant, ref);
    if (node && !isManagedGateway(node)) return false;
    if (node && hasCurrentSlugs(node, slugs)) return true;
    await this.#audit(
      `${node ? "update" : "create"} server ${GATEWAY_SLUG}`,
      () =>
        currant.content.edit(
          SYSTEM_PRINCIPAL,
          { ...ref, workspace: SERVERS },
          (editor) => writeGatewayNode(editor, node?.path, slugs),
        ),
    );
    return true;
  }

  /** Runs a discovery of an enabled connection. Returns `[slug]` if it outlasts the wait. */
  async #discover(slug: string, isChanged: boolean): Promise<string[]> {
    const { currant: { connections, connectionTools }, options: { ref: { repo } } } = this;
    try {
      const view = await connections.show(repo, slug);
      if ("invalid" in view || !view.enabled) return [];
      const isFirst = isChanged || view.health.status === "unknown";
      const deadline = Date.now() + (isFirst ? FIRST_DISCOVERY_TIMEOUT_MS : REDISCOVERY_TIMEOUT_MS);
      const jobId = await connectionTools.refresh(repo, slug);
      while (Date.now() < deadline && !this.#isStopped) {
        const { status } = await connectionTools.job(repo, slug, jobId);
        if (status === "done" || status === "failed") return [];
        await delay(POLL_INTERVAL_MS);
      }
      return [slug];
    } catch (error) {
      // An admin may disable or delete it meanwhile, which the summary then shows.
      if (error instanceof CurrantError && error.status < 500) return [];
      throw error;
    }
  }

  #audit<T>(target: string, write: () => Promise<T>): Promise<T> {
    const deed = { name: "currant serve --mcp-config", repo: this.options.ref.repo, target };
    return audited(this.currant.audit, deed, write);
  }
}

/** Prints the state of each entry, and resolves once the gateway is served. */
export async function serveClientFiles(
  currant: Currant,
  clientFiles: ClientFiles,
  options: GatewayOptions,
): Promise<Watcher> {
  const gateway = new Gateway(currant, clientFiles, options);
  console.log(`Starting the servers of ${clientFiles.files.join(", ")}…`);
  const started = gateway.start();
  // Watched from now, so that no edit during the start is missed.
  const watcher = watchPaths(options.watch ? [...clientFiles.sources.paths] : [], async () => {
    await started;
    const summary = await gateway.reload();
    if (summary) console.log(summary);
  });
  try {
    console.log(`${await started}\n`);
    return watcher;
  } catch (error) {
    await watcher.close();
    throw error;
  }
}
