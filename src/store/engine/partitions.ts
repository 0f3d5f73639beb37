/**
 * Writes of one partition run one after another. On PostgreSQL, different partitions run
 * concurrently. A repository's id is the partition of its nodes, branches and connections, and no
 * id equals one of these.
 */

/** Credentials, sessions, subscriptions and signals between instances. */
export const DEFAULT_PARTITION = "#default";

export const AUDIT_PARTITION = "#audit";

/** The search indexes, and the purging of deleted branches, which deletes from them. */
export const SEARCH_PARTITION = "#search";

/** Excludes every other write. For schema changes and maintenance. */
export const ALL_PARTITIONS = "#all";
