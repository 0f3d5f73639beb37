import { LINK_MINUTES } from "../../src/access/console-sessions.ts";
import type { InstallOptions } from "../../src/packages/install.ts";
import { modeSchema } from "../../src/packages/modes.ts";
import type { Config } from "../../src/platform/config.ts";
import { CurrantError, messageOf } from "../../src/platform/errors.ts";
import { startLogging } from "../../src/platform/log.ts";
import { inLongSlices } from "../../src/platform/pace.ts";
import { parse } from "../../src/platform/validation/schema.ts";
import { type BranchRef, hasRepo, MAIN } from "../../src/store/nodes/workspaces.ts";
import { audited } from "../audited.ts";
import { GATEWAY_SLUG } from "../client-files/gateway-server.ts";
import { defineCommand, UsageError } from "../command.ts";
import { type Currant, openCurrant } from "../server/currant.ts";
import type { Watcher } from "../server/watch.ts";
import { DEFAULT_REPO, environmentSecrets, loadServeConfig, SERVE } from "../settings.ts";

function listen(currant: Currant, { host, port }: Config["server"]): string {
  try {
    return currant.listen();
  } catch (error) {
    throw new CurrantError(
      "CONFIG_INVALID",
      error instanceof Deno.errors.AddrInUse
        ? `Port ${port} on ${host} is in use. Stop what holds it, or choose another --port.`
        : `Cannot listen on ${host}, port ${port}: ${messageOf(error)}`,
    );
  }
}

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process without waiting. */
function stopRequested(): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  let asked = false;
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    Deno.addSignalListener(signal, () => {
      if (asked) Deno.exit(130);
      asked = true;
      resolve();
    });
  }
  // Left alone, a limit on the size of files would end the process, and not just fail the write.
  if (Deno.build.os !== "windows") Deno.addSignalListener("SIGXFSZ", () => {});
  return promise;
}

/** "Every address" is one to listen on, and not one that a browser opens. */
function reachable(address: string): string {
  return address.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
}

/** With `gatewaySlug`, that server is the one that the examples use. */
async function describeServers(
  currant: Currant,
  ref: BranchRef,
  base: string,
  gatewaySlug: string | undefined,
): Promise<string> {
  const servers = await currant.servers.list(ref);
  if (servers.length === 0) {
    return "No MCP server is defined yet. `currant init DIR` writes one, and " +
      "`--mcp-config FILE` serves those of a client.";
  }
  const getUrl = (slug: string): string => `${base}/mcp/${ref.repo}/${ref.branch}/${slug}`;
  const lines = servers.map(({ slug, public: open, error }) =>
    `  ${getUrl(slug)}  (${error ? `does not load: ${error}` : open ? "public" : "needs a key"})`
  );
  const working = servers.filter(({ error }) => !error);
  const gateway = working.find(({ slug }) => slug === gatewaySlug);
  const first = gateway ?? working.find((server) => server.public) ?? working[0];
  if (first) {
    const header = first.public ? "" : ' --header "Authorization: Bearer KEY"';
    const add = `claude mcp add --transport http ${first.slug} ${getUrl(first.slug)}${header}`;
    lines.push("", "Add one to a client:", `  ${add}`);
  }
  if (gateway) lines.push(...describeGatewayAccess(getUrl(gateway.slug), base, ref.repo));
  return ["MCP servers:", ...lines].join("\n");
}

function describeGatewayAccess(url: string, base: string, repo: string): string[] {
  const headers = { Authorization: "Bearer KEY" };
  const request = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  const target = `--url ${base}${repo === DEFAULT_REPO ? "" : ` --repo ${repo}`}`;
  return [
    `  ${JSON.stringify({ mcpServers: { [GATEWAY_SLUG]: { type: "http", url, headers } } })}`,
    "Or try it:",
    `  curl ${url} -H "Authorization: Bearer KEY" -d '${JSON.stringify(request)}'`,
    "KEY is the admin token, or a user's key. With the admin token in CURRANT_ADMIN_TOKEN:",
    `  currant users add USER --no-password ${target} && currant token USER ${target}`,
  ];
}

async function describeConsole(currant: Currant, repo: string, base: string): Promise<string> {
  const link = `${base}/console/${repo}#link=${await currant.consoleSessions.link()}`;
  return `Console (this link signs you in once, within ${LINK_MINUTES} minutes):\n  ${link}`;
}

export default defineCommand({
  ...SERVE,
  async run(packages, flags) {
    if (flags.watch && packages.length === 0 && !flags["mcp-config"]) {
      throw new UsageError("--watch needs a PACKAGE or --mcp-config.");
    }
    const mode = parse(modeSchema, flags.mode, "--mode");
    const { config, clientFiles } = await loadServeConfig(flags);
    const ref = { repo: flags.repo ?? DEFAULT_REPO, branch: MAIN };
    startLogging(config.server.log_level, config.server.log_format);
    const stopped = stopRequested();
    const currant = await openCurrant(config, environmentSecrets());
    const watchers: Watcher[] = [];
    try {
      // First of all: the store keeps only its hash, so a failure below must not swallow it.
      if (currant.generatedAdminToken) {
        console.log(`Admin token (shown only this once): ${currant.generatedAdminToken}\n`);
      }
      const address = listen(currant, config.server);
      if (!await hasRepo(currant.store.reader, ref.repo)) {
        await currant.content.createRepo(ref.repo).catch((error) => {
          // Another node that is starting may have been quicker.
          if (error.code !== "REPOSITORY_EXISTS") throw error;
        });
      }
      const base = config.server.base_url ?? reachable(address);
      const servers = (): Promise<string> =>
        describeServers(currant, ref, base, clientFiles && GATEWAY_SLUG);
      let announced = "";
      if (packages.length > 0) {
        // Loaded here, so that a start with no package pays for neither YAML nor ZIP.
        const { installFrom } = await import("../packages.ts");
        const install = (path: string, resolutions?: Partial<InstallOptions>): Promise<void> =>
          audited(
            currant.audit,
            { name: "currant serve", repo: ref.repo, target: path },
            () => installFrom(path, currant.content, { ...ref, ...resolutions, mode }),
          );
        if (flags.watch) {
          const { watchPaths } = await import("../server/watch.ts");
          watchers.push(watchPaths(packages, async (path) => {
            await install(path);
            const current = await servers();
            if (current !== announced) console.log(announced = current);
          }));
        }
        // These resolve the conflicts that exist at the start. A later one must fail again.
        const resolutions = {
          usePackage: flags["use-package"],
          keepStore: flags["keep-store"],
          inherit: flags.inherit,
        };
        for (const path of packages) await inLongSlices(() => install(path, resolutions));
      }
      if (clientFiles) {
        const { serveClientFiles } = await import("../client-files/gateway.ts");
        const options = { ref, baseUrls: [base, address], stopped, watch: flags.watch };
        watchers.push(await serveClientFiles(currant, clientFiles, options));
      }
      currant.markReady();
      const lines = [announced = await servers(), await describeConsole(currant, ref.repo, base)];
      console.log(`${lines.join("\n\n")}\n\nCurrant is listening on ${address}`);
      await stopped;
    } finally {
      await Promise.all(watchers.map((watcher) => watcher.close()));
      await currant.close();
    }
  },
});
