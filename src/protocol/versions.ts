/** The supported protocol versions, and how one is chosen. */
import type { Codec, VersionedCodec } from "./codec.ts";
import {
  CODEC_2024_10_07,
  CODEC_2024_11_05,
  CODEC_2025_03_26,
  CODEC_2025_06_18,
  CODEC_2025_11_25,
} from "./legacy-codec.ts";
import { CODEC_2026_07_28 } from "./modern-codec.ts";

export const LATEST_CODEC = CODEC_2026_07_28;
/** The newest version that `initialize` can negotiate. */
export const LATEST_INITIALIZE_CODEC = CODEC_2025_11_25;

/** In order of preference. */
const RELEASED_CODECS = [
  CODEC_2026_07_28,
  CODEC_2025_11_25,
  CODEC_2025_06_18,
  CODEC_2025_03_26,
  CODEC_2024_11_05,
];
const CODECS = [...RELEASED_CODECS, CODEC_2024_10_07];

/** The versions that Currant advertises. */
export const SUPPORTED_VERSIONS: readonly string[] = RELEASED_CODECS.map(({ version }) => version);

/**
 * For a message without a version: `initialize`, which cannot be cancelled, or a request from a
 * client such as `curl`. It accepts what 2025-03-26 does, plus every method, and its results have
 * the newest format.
 */
export const UNVERSIONED_CODEC: Codec = {
  ...CODEC_2025_03_26,
  version: undefined,
  excludedMethods: new Set(),
  sendsCancelNotification: false,
  resumesStreams: false,
  encodeCacheableResult: LATEST_CODEC.encodeCacheableResult,
  encodeToolDefinition: LATEST_CODEC.encodeToolDefinition,
  encodeToolResult: (result) => result,
};

export function findCodec(version: unknown): VersionedCodec | undefined {
  return CODECS.find((codec) => codec.version === version);
}

/** The preferred codec among the versions that a server offers. */
export function selectCodec(offeredVersions: readonly unknown[]): VersionedCodec | undefined {
  return CODECS.find(({ version }) => offeredVersions.includes(version));
}

/** The codec that a server's `initialize` result selects for a client's `requestedVersion`. */
export function negotiateCodec(requestedVersion: unknown): VersionedCodec {
  const codec = findCodec(requestedVersion);
  return codec?.handshake === "initialize" ? codec : LATEST_INITIALIZE_CODEC;
}
