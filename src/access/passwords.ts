import { Buffer } from "node:buffer";
import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { RequesterQueue } from "../platform/scheduling/requester-queue.ts";

/** One of OWASP's equivalent scrypt settings: 32 MiB for each hash. */
const COST = [2 ** 15, 8, 3];

export const passwordSchema: z.ZodString = z.string().min(8, "Use at least 8 characters").max(1024);

/** Hashing runs on other threads. This bounds the memory and the cores that it can take. */
const hashing = new RequesterQueue({
  name: "password hashing",
  capacity: 2,
  maxWaitingPerCaller: 100,
  timeoutMs: 60_000,
});

function derive(password: string, salt: Uint8Array, [N, r, p]: number[]): Promise<Buffer> {
  return hashing.run(() =>
    new Promise<Buffer>((resolve, reject) => {
      const options = { N, r, p, maxmem: 256 * N * r };
      scrypt(password.normalize("NFKC"), salt, 32, options, (error, key) =>
        error ? reject(error) : resolve(key));
    })
  );
}

export async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16);
  const key = await derive(password, salt, COST);
  return ["scrypt", ...COST, salt.toString("base64url"), key.toString("base64url")].join("$");
}

/** With no stored hash it takes as long, so that the time does not tell who has an account. */
export async function verifyPassword(
  password: string,
  stored: string | undefined,
): Promise<boolean> {
  const [, N, r, p, salt = "", key] = stored?.split("$") ?? ["", ...COST.map(String)];
  const derived = await derive(password, Buffer.from(salt, "base64url"), [N, r, p].map(Number));
  return key !== undefined && timingSafeEqual(derived, Buffer.from(key, "base64url"));
}
