import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram, testsNeeding } from "./programs.ts";

const HOW_TO_GET = "micromamba create -p DIR -c conda-forge postgresql pgvector redis-server, " +
  "and put DIR/bin on PATH";
const NOBODY = 65534;

/** Many machines have a PostgreSQL without pgvector, on which the suites could not pass. */
function withPgvector(initdb?: string) {
  const pgConfig = initdb && join(dirname(realpathSync(initdb)), "pg_config");
  if (!pgConfig || !existsSync(pgConfig)) return undefined;
  const shared = execFileSync(pgConfig, ["--sharedir"], { encoding: "utf8" }).trim();
  return existsSync(join(shared, "extension", "vector.control")) ? initdb : undefined;
}

export const INITDB = withPgvector(findProgram("initdb"));
const REDIS = findProgram("redis-server");
const FASTMCP = findProgram("fastmcp");
const PGBOUNCER = findProgram("pgbouncer");

export const postgresTest = testsNeeding(INITDB, "PostgreSQL with pgvector", HOW_TO_GET);
export const redisTest = testsNeeding(REDIS, "redis-server", HOW_TO_GET);
export const fastMcpTest = testsNeeding(
  FASTMCP,
  "fastmcp",
  "micromamba create -p DIR -c conda-forge fastmcp, and put DIR/bin on PATH",
);
export const clusterTest = INITDB ? redisTest : postgresTest;
export const pgBouncerTest = INITDB
  ? testsNeeding(PGBOUNCER, "pgbouncer", "apt-get install pgbouncer, and put /usr/sbin on PATH")
  : postgresTest;

function freePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

/** A temporary folder, and how to run a program in it. PostgreSQL refuses to run as root. */
function workplace(dir?: string) {
  const cwd = Deno.makeTempDirSync({ dir, prefix: "currant-service-" });
  const user = Deno.uid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) Deno.chownSync(cwd, NOBODY, NOBODY);
  return { cwd, ...user, env: { PATH: Deno.env.get("PATH"), LC_ALL: "C" } };
}

type Ending = "cleanly" | "crash";

interface Launch {
  program: string;
  args: string[];
  place: ReturnType<typeof workplace>;
  ready: RegExp;
  signals: Record<Ending, NodeJS.Signals>;
  url: string;
}

function writeFiles({ cwd, uid }: ReturnType<typeof workplace>, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    Deno.writeTextFileSync(join(cwd, name), text, { mode: 0o600 });
    if (uid) Deno.chownSync(join(cwd, name), uid, uid);
  }
}

/** Runs a server until it prints `ready`. It keeps its port and its files when it restarts. */
async function startService({ program, args, place, ready, signals, url }: Launch) {
  let child: ChildProcess, exited: Promise<unknown>;
  const service = {
    url,
    get pid() {
      return child.pid;
    },
    async start() {
      child = spawn(program, args, { ...place, stdio: ["ignore", "pipe", "pipe"] });
      exited = once(child, "close");
      const started = Promise.withResolvers<void>();
      let output = "";
      for (const stream of [child.stdout, child.stderr]) {
        stream!.on("data", (text) => {
          output = output.slice(-4000) + text;
          if (ready.test(output)) started.resolve();
        });
      }
      exited.finally(() => started.reject(new Error(`${program} exited: ${output}`)));
      await started.promise;
    },
    async stop(how: Ending = "cleanly") {
      child.kill(signals[how]);
      await exited;
    },
    async restart(how?: Ending) {
      await service.stop(how);
      await service.start();
    },
    /** For an exit handler, which cannot wait. */
    abandon() {
      child.kill(signals.crash);
      execFileSync("rm", ["-rf", place.cwd]);
    },
    async [Symbol.asyncDispose]() {
      await service.stop("crash");
      await Deno.remove(place.cwd, { recursive: true });
    },
  };
  await service.start();
  return service;
}

/**
 * A PostgreSQL of its own, on loopback. Its collation is not bytewise, like most in use. It never
 * waits for the disk, which only a crash of the machine would show, unless it is `durableIn` a folder.
 * `files` are written into its data directory, by name.
 */
export function startPostgres(
  { durableIn, files = {} }: { durableIn?: string; files?: Record<string, string> } = {},
) {
  if (!INITDB) throw new Error(`initdb is not on PATH. Get it with: ${HOW_TO_GET}`);
  const [place, port, password] = [workplace(durableIn), freePort(), crypto.randomUUID()];
  Deno.writeTextFileSync(join(place.cwd, "password"), password, { mode: 0o644 });
  execFileSync(INITDB, [
    ...["-D", "data", "-U", "currant", "--pwfile=password", "--auth=password", "--no-sync"],
    ...["--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US"],
  ], place);
  writeFiles({ ...place, cwd: join(place.cwd, "data") }, files);
  const settings = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    max_connections: 300,
    fsync: durableIn !== undefined,
  };
  return startService({
    program: join(dirname(INITDB), "postgres"),
    args: ["-D", "data", ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)],
    place,
    ready: /ready to accept connections/,
    signals: { cleanly: "SIGINT", crash: "SIGQUIT" },
    url: `postgres://currant:${password}@127.0.0.1:${port}/postgres`,
  });
}

/** A PgBouncer on loopback, in front of the database at `databaseUrl`. */
export function startPgBouncer(databaseUrl: string, settings: Record<string, string | number>) {
  const [url, place, port] = [new URL(databaseUrl), workplace(), freePort()];
  const allSettings = {
    listen_addr: "127.0.0.1",
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "plain",
    auth_file: "users.txt",
    ...settings,
  };
  writeFiles(place, {
    "users.txt": `"${url.username}" "${url.password}"\n`,
    "pgbouncer.ini": `[databases]\n* = host=${url.hostname} port=${url.port}\n[pgbouncer]\n` +
      Object.entries(allSettings).map(([name, value]) => `${name} = ${value}\n`).join(""),
  });
  url.port = String(port);
  return startService({
    program: PGBOUNCER!,
    args: ["pgbouncer.ini"],
    place,
    ready: /process up/,
    signals: { cleanly: "SIGTERM", crash: "SIGKILL" },
    url: url.href,
  });
}

/** FastMCP with its in-memory authorization server, which loses every client when it restarts. */
export function startFastMcp() {
  const [directory, port] = [workplace(), freePort()];
  const source = Deno.readTextFileSync(join(import.meta.dirname!, "fastmcp/server.py"));
  writeFiles(directory, { "server.py": source });
  Object.assign(directory.env, {
    HOME: directory.cwd,
    FASTMCP_CHECK_FOR_UPDATES: "off",
    FASTMCP_SHOW_SERVER_BANNER: "false",
    OTEL_SDK_DISABLED: "true",
  });
  return startService({
    program: join(dirname(realpathSync(FASTMCP!)), "python"),
    args: ["server.py", String(port)],
    place: directory,
    ready: /Uvicorn running/,
    signals: { cleanly: "SIGTERM", crash: "SIGKILL" },
    url: `http://127.0.0.1:${port}/mcp`,
  });
}

/** A Redis of its own, on loopback. It forgets everything when it restarts. */
export function startRedis() {
  const port = freePort();
  return startService({
    program: REDIS!,
    args: ["--bind", "127.0.0.1", "--port", String(port), "--save", ""],
    place: workplace(),
    ready: /Ready to accept connections/,
    signals: { cleanly: "SIGTERM", crash: "SIGKILL" },
    url: `redis://127.0.0.1:${port}`,
  });
}
