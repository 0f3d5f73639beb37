import { join } from "node:path";
import { getFilePath } from "./tls.ts";

/** The paths of the password file and the client's private key. Neither needs to exist. */
export function listCredentialFiles(databaseUrl: string): string[] {
  const { PGPASSFILE, HOME = "." } = Deno.env.toObject();
  const keyFile = getFilePath(new URL(databaseUrl).searchParams, "sslkey");
  return [PGPASSFILE || join(HOME, ".pgpass"), keyFile];
}
