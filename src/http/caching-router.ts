import type { Result } from "hono/router";
import { TrieRouter } from "hono/router/trie-router";
import { LRUCache } from "lru-cache";

const MAX_CACHED_PATHS = 100;
const MAX_CACHED_PATH_LENGTH = 256;

/**
 * Caches the match of each MCP endpoint, whose path is the same for all of a client's calls. Add
 * every route before the first request.
 */
export class CachingRouter<Handler> extends TrieRouter<Handler> {
  readonly #matches = new LRUCache<string, Result<Handler>>({
    max: MAX_CACHED_PATHS,
    memoMethod: (path) => super.match("POST", path),
  });

  override match(method: string, path: string): Result<Handler> {
    const isCached = method === "POST" && path.startsWith("/mcp/") &&
      path.length <= MAX_CACHED_PATH_LENGTH;
    return isCached ? this.#matches.memo(path) : super.match(method, path);
  }
}
