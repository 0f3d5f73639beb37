import { CurrantError, invalid } from "../../platform/errors.ts";
import {
  computeKeyId,
  generateMasterKey,
  readDataDirectoryKey,
  stageKey,
} from "../../platform/secrets/master-key.ts";
import { Vault } from "../../platform/secrets/vault.ts";
import { findSealingKeyId, Secrets } from "./secrets.ts";
import type { Store } from "../engine/store.ts";
import { ALL_PARTITIONS } from "../engine/partitions.ts";

export interface RotationKeys {
  /** The data folder, unless the store is elsewhere. */
  dataDir?: string;
  /** The keys that the environment supplies. */
  current?: Uint8Array;
  next?: Uint8Array;
}

export interface Rotation {
  keyId: string;
  /** How many secrets were sealed again. Undefined if they were under the new key already. */
  count?: number;
  /** Where the old key is kept, if the data folder held it. */
  retiredFile?: string;
}

/**
 * Seals every secret under a new master key. That is one transaction, and both keys are on disk
 * or in the caller's hands before it starts, so no interruption leaves a secret without its key.
 */
export async function rotateMasterKey(
  store: Pick<Store, "reader" | "writeIn">,
  { dataDir, ...supplied }: RotationKeys,
): Promise<Rotation> {
  const sealedUnder = await findSealingKeyId(store.reader);
  const inFolder = dataDir === undefined ? undefined : readDataDirectoryKey(dataDir, sealedUnder);
  const [current, next] = [supplied.current ?? inFolder, supplied.next ?? generateMasterKey()];
  const keyId = computeKeyId(next);
  if (supplied.current && computeKeyId(supplied.current) === keyId) {
    throw invalid("CURRANT_NEW_MASTER_KEY is the same key as CURRANT_MASTER_KEY.");
  }
  if (keyId === sealedUnder) return { keyId };
  if (!current) {
    throw new CurrantError("MASTER_KEY_MISSING", "Set CURRANT_MASTER_KEY to the key in use.");
  }
  if (supplied.current && !supplied.next) {
    // A key made here would exist only in output that an interruption could swallow.
    throw invalid(
      "Set CURRANT_NEW_MASTER_KEY to the new key, and save it where the old one is kept. " +
        "Make one with: openssl rand -hex 32",
    );
  }
  const secrets = new Secrets(new Vault(current));
  await secrets.requireKey(store.reader);
  const folderHoldsIt = inFolder && computeKeyId(inFolder) === computeKeyId(current);
  const retiredFile = folderHoldsIt && stageKey(dataDir!, current, next) || undefined;
  const count = await store.writeIn(
    ALL_PARTITIONS,
    ({ db }) => secrets.reseal(db, new Vault(next)),
  );
  if (retiredFile) readDataDirectoryKey(dataDir!, keyId);
  return { keyId, count, retiredFile };
}
