import type { Header } from "../src/backups/format.ts";

export function describeBackup([header, rows]: [Header, Map<string, number>]): string {
  const [repos, branches, nodes] = ["repos", "branches", "nodes"].map((t) => rows.get(t) ?? 0);
  return `the store as of ${header.created_at} (repositories: ${repos}, branches: ${branches}, ` +
    `nodes: ${nodes})`;
}
