/** Gives `sslmode` and the other TLS parameters of a database URL the meaning they have in libpq. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import tls, { type ConnectionOptions } from "node:tls";

/** For each `sslmode`, whether each successive connection attempt uses TLS. */
const ATTEMPTS_BY_MODE = new Map([
  ["disable", [false]],
  ["allow", [false, true]],
  ["prefer", [true, false]],
  ["require", [true]],
  ["verify-ca", [true]],
  ["verify-full", [true]],
]);

/** The file under `~/.postgresql` that is used for each parameter that is not set. */
const DEFAULT_FILES = {
  sslrootcert: "root.crt",
  sslcert: "postgresql.crt",
  sslkey: "postgresql.key",
};

type FileParameter = keyof typeof DEFAULT_FILES;

const FILE_PARAMETERS = Object.keys(DEFAULT_FILES) as FileParameter[];

/** The URL parameters that this module interprets in place of the driver. */
export const TLS_PARAMETERS: readonly string[] = ["ssl", "sslmode", ...FILE_PARAMETERS];

function getParameter(parameters: URLSearchParams, name: string): string | undefined {
  return parameters.getAll(name).at(-1) || Deno.env.get(`PG${name.toUpperCase()}`) || undefined;
}

export function getFilePath(parameters: URLSearchParams, name: FileParameter): string {
  return getParameter(parameters, name) ??
    join(Deno.env.get("HOME") ?? ".", ".postgresql", DEFAULT_FILES[name]);
}

/** Only a default file may be missing. */
function readPemFile(parameters: URLSearchParams, name: FileParameter): string | undefined {
  const path = getFilePath(parameters, name);
  if (existsSync(path)) return readFileSync(path, "utf8");
  if (getParameter(parameters, name)) throw new Error(`the ${name} file ${path} does not exist.`);
  return undefined;
}

export function usesSystemRoots(parameters: URLSearchParams): boolean {
  return getParameter(parameters, "sslrootcert") === "system";
}

/** The files that `getTlsAttempts` may read. */
export function listTlsFiles(parameters: URLSearchParams): string[] {
  return FILE_PARAMETERS.filter((name) => name !== "sslrootcert" || !usesSystemRoots(parameters))
    .map((name) => getFilePath(parameters, name));
}

function getSslMode(parameters: URLSearchParams): string {
  // libpq accepts JDBC's `ssl=true` as an alias of `sslmode=require`.
  const alias = parameters.get("ssl");
  if (alias !== null && alias !== "true") throw new Error("ssl must be true. Use sslmode instead.");
  if (alias && !parameters.has("sslmode")) return "require";
  return getParameter(parameters, "sslmode") ??
    (usesSystemRoots(parameters) ? "verify-full" : "prefer");
}

function getTlsOptions(parameters: URLSearchParams, mode: string): ConnectionOptions {
  const ca = usesSystemRoots(parameters)
    ? tls.getCACertificates("system")
    : readPemFile(parameters, "sslrootcert");
  if (mode === "verify-ca" && ca === undefined) {
    throw new Error("sslmode=verify-ca needs the CA's certificate. Set sslrootcert to its file.");
  }
  const cert = readPemFile(parameters, "sslcert");
  const options = { ca, cert, key: cert && readPemFile(parameters, "sslkey") };
  if (mode === "verify-full") return { ...options, rejectUnauthorized: true };
  // In every weaker mode, libpq verifies the chain if it has a root certificate, and never the host.
  return { ...options, rejectUnauthorized: ca !== undefined, checkServerIdentity: () => undefined };
}

/** The TLS options of each connection attempt, in order. `false` stands for plaintext. */
export function getTlsAttempts(parameters: URLSearchParams): (ConnectionOptions | false)[] {
  const mode = getSslMode(parameters);
  const attempts = ATTEMPTS_BY_MODE.get(mode);
  if (!attempts) {
    throw new Error(`sslmode must be one of ${[...ATTEMPTS_BY_MODE.keys()].join(", ")}.`);
  }
  if (usesSystemRoots(parameters) && mode !== "verify-full") {
    throw new Error(`sslrootcert=system needs sslmode=verify-full, not ${mode}.`);
  }
  return attempts.map((usesTls) => usesTls && getTlsOptions(parameters, mode));
}
