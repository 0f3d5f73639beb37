import type { Content } from "../../content/content.ts";
import { advanceJobs, hasJobs } from "../../store/tables/connection-jobs.ts";
import { listToolRecords } from "../../store/tables/connection-tools.ts";
import type { ConnectionLease } from "../connection-lease.ts";
import type { Connection } from "../definition.ts";
import { type ConnectionDirectory, getConnectionWorkspace } from "../directory.ts";
import { ClassifiedError, type Failure } from "../../upstreams/errors.ts";
import type { FeatureListing } from "../../upstreams/features.ts";
import { syncFeatures } from "./features.ts";
import { Review } from "./pinning.ts";
import { DISCOVERY_PRINCIPAL, syncProxies } from "./proxies.ts";
import type { ToolListing } from "../../upstreams/upstream.ts";
import { saveHealth, saveSync } from "../status.ts";

/** `empty`: the remote listed nothing where there were tools, and nothing was written yet. */
export type DiscoveryResult = "changed" | "unchanged" | "empty";

export interface DiscoveryRun {
  content: Content;
  directory: ConnectionDirectory;
  connection: Connection;
  lease: ConnectionLease;
  list(): Promise<ToolListing>;
  listFeatures(listing: ToolListing): Promise<FeatureListing>;
  classifyFailure(error: unknown): Failure;
  /** Believe an empty list. A server that is warming up may give one, so the first is doubted. */
  acceptEmpty: boolean;
  /** Aborts when the run is overtaken. Its jobs then pass to the next one. */
  signal: AbortSignal;
}

/** Lists a connection's tools and features, and stores them. If it fails, none of them changes. */
export async function discoverTools(run: DiscoveryRun): Promise<DiscoveryResult> {
  const { content, content: { store }, directory, connection, lease, signal } = run;
  const { id, repo, slug } = connection;
  try {
    if (await hasJobs(store.reader, id, "queued")) {
      await store.writeIn(repo, async ({ db }) => {
        await lease.require(db);
        await advanceJobs(db, id, "queued", { status: "running" });
      });
    }
    const listing = await run.list();
    if (listing.tools.length === 0 && !run.acceptEmpty) {
      if (
        (await listToolRecords(store.reader, connection)).some(({ state }) => state === "active")
      ) {
        return "empty";
      }
    }
    const features = await run.listFeatures(listing);
    return await content.transact(
      DISCOVERY_PRINCIPAL,
      getConnectionWorkspace(repo),
      async (branch) => {
        const { db } = branch.transaction;
        await lease.require(db);
        // The filter may have changed while the remote answered.
        const current = await directory.readConnection(db, repo, slug);
        signal.throwIfAborted();
        if (current.id !== id || current.url !== connection.url) return "unchanged";
        const review = await Review.begin(db, current);
        const isProxyChanged = await syncProxies(branch, current, review, listing.tools);
        await syncFeatures(
          branch.transaction,
          current,
          review,
          features,
          listing.capabilities ?? {},
        );
        const changed = await review.end() || isProxyChanged;
        const skipped = [...listing.skipped, ...features.skipped];
        await saveSync(db, current, { ...listing, skipped });
        await saveHealth(branch.transaction, current, undefined);
        await advanceJobs(db, id, "running", { status: "done" });
        return changed ? "changed" : "unchanged";
      },
    );
  } catch (error) {
    if (signal.aborted) throw error;
    const failure = run.classifyFailure(error);
    await store.writeIn(repo, async (transaction) => {
      const { db } = transaction;
      await lease.require(db);
      if (signal.aborted) return;
      await saveHealth(transaction, connection, failure);
      await advanceJobs(db, id, "running", {
        status: "failed",
        error_code: failure.code,
        error: failure.message,
      });
    });
    throw new ClassifiedError(failure);
  }
}
