import { z } from "zod";
import type { InstallReport } from "../../../packages/install.ts";
import { modeSchema } from "../../../packages/modes.ts";
import type { OnProgress } from "../../../packages/progress.ts";
import { installReportSchema } from "../../../packages/report.ts";
import { EventStream } from "../../../platform/event-stream.ts";
import { MAIN } from "../../../store/nodes/workspaces.ts";
import { readBytes, takeBodyReservation } from "../../body.ts";
import { toPublicError } from "../../failures.ts";
import { defineRoute, NO_STORE, type Route } from "../../route.ts";

const PROGRESS_MS = 500;

// Strict, or a misspelt dry_run would install.
const installQuery = z.strictObject({
  mode: z.preprocess((mode) => mode || undefined, modeSchema),
  branch: z.string().optional(),
  dry_run: z.stringbool().default(false),
  inherit: z.stringbool().default(false),
  use_package: z.string().optional(),
  keep_store: z.string().optional(),
});

const exportQuery = z.strictObject({
  branch: z.string().optional(),
  name: z.string().min(1).max(200).optional(),
  version: z.string().min(1).default("1.0.0"),
});

/** Sends `{progress}` at intervals, then `{report}` or `{error}`. */
function streamProgress(install: (onProgress: OnProgress) => Promise<InstallReport>): Response {
  const stream = new EventStream();
  const send = (event: object): void => stream.send(JSON.stringify(event));
  let latest: Parameters<OnProgress>[0] = { stage: "reading" };
  const timer = setInterval(() => stream.behind || send({ progress: latest }), PROGRESS_MS);
  install((progress) => latest = progress)
    .then((report) => send({ report }), (error) => send({ error: toPublicError(error) }))
    .finally(() => (clearInterval(timer), stream.close()));
  return stream.response;
}

// The package modules are imported on first use, so that start-up loads neither YAML nor ZIP.
export const PACKAGE_ROUTES: Route[] = [
  defineRoute("POST /api/packages/:repo", {
    summary: "Install a .rap package",
    query: installQuery,
    documentedBody: { "application/zip": null },
    reply: installReportSchema,
    replyTypes: ["text/event-stream"],
    async handle({ c, caller, params: { repo }, query, audit }, { config, content }) {
      const { mode, branch, dry_run: dryRun, inherit } = query;
      // A repeated parameter extends its list.
      const [usePackage, keepStore] = ["use_package", "keep_store"].map((name) =>
        c.req.queries(name)?.join(",")
      );
      const options = {
        repo,
        branch: branch || MAIN,
        mode,
        dryRun,
        inherit,
        usePackage,
        keepStore,
      };
      if (dryRun) audit.target = `${c.req.path} (dry run)`;
      const archive = await readBytes(c.req.raw, config.limits.max_upload_bytes);
      async function install(onProgress?: OnProgress): Promise<InstallReport> {
        const { openZip } = await import("../../../packages/sources/zip-source.ts");
        const { readPackage } = await import("../../../packages/read.ts");
        const { installPackage } = await import("../../../packages/install.ts");
        const { PACKAGE_CHECKS } = await import("../../../mcp/package-checks.ts");
        const contents = await readPackage(await openZip(archive), onProgress);
        return installPackage(content, caller, contents, {
          ...options,
          onProgress,
          ...PACKAGE_CHECKS,
        });
      }
      if (c.req.header("accept") !== "text/event-stream") return install();
      const release = takeBodyReservation(c.req.raw);
      return streamProgress((onProgress) => audit.awaits(install(onProgress)).finally(release));
    },
  }),
  defineRoute("GET /api/packages/:repo/export", {
    summary: "Export a branch as a .rap package",
    query: exportQuery,
    replyTypes: ["application/zip"],
    async handle({ c, params: { repo }, query: { branch, name = repo, version } }, { content }) {
      const { exportPackage } = await import("../../../packages/export.ts");
      const options = { repo, branch: branch || MAIN, name, version };
      return c.body(await exportPackage(content.store, options), 200, {
        "content-type": "application/zip",
        "content-disposition": `attachment; filename="${repo}.rap"`,
        ...NO_STORE,
      });
    },
  }),
];
