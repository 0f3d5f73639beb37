import { RESULT_BYTES, startUpstream } from "../gateway/upstream.ts";
import { comparison, type Target, type Workload } from "../harness/comparison.ts";
import type { Server } from "../harness/server.ts";
import { civic } from "../targets/civic.ts";
import { currantGateway, withRemoteKey } from "../targets/currant-gateway.ts";
import { startNginx } from "../targets/nginx.ts";
import { sdkGateway } from "../targets/sdk-gateway.ts";
import { startCurrantStdio, startMcphub, startSupergateway } from "../targets/stdio-gateways.ts";

/** Each gateway has its own process of the same upstream, whose CPU time is not counted. */
export function inFrontOfUpstream(
  start: (upstream: Server) => Promise<Target>,
): () => Promise<Target> {
  return async () => {
    await using starting = new AsyncDisposableStack();
    const gateway = starting.use(await start(starting.use(await startUpstream())));
    const running = starting.move();
    return { ...gateway, [Symbol.asyncDispose]: () => running.disposeAsync() };
  };
}

export function calling(tool: keyof typeof RESULT_BYTES, stream?: true): Workload<Target> {
  return {
    method: "tools/call",
    tool,
    minBytes: RESULT_BYTES[tool],
    draw() {
      const tag = crypto.randomUUID();
      return { arguments: { tag, stream }, expect: { text: tag, times: 1 } };
    },
  };
}

export const gateway = comparison({
  name: "gateway",
  about: "a call passed on to a remote server; only Currant checks a key and an egress policy",
  targets: {
    currant: inFrontOfUpstream(currantGateway),
    sdk: inFrontOfUpstream(sdkGateway),
    civic: inFrontOfUpstream(civic),
    nginx: inFrontOfUpstream(startNginx),
  },
  workloads: {
    "100b": calling("small"),
    "1mb": calling("large"),
    "100b-stream": calling("small", true),
    "1mb-stream": calling("large", true),
  },
});

export const stdio = comparison({
  name: "stdio",
  about: "a call passed on to a stdio server; only Currant checks a key and keeps an audit log",
  targets: { currant: startCurrantStdio, supergateway: startSupergateway, mcphub: startMcphub },
  workloads: { "100b": calling("small"), "1mb": calling("large") },
});

export const credential = comparison({
  name: "credential",
  about: "the same calls with a key for the remote, which each result is searched for, and without",
  targets: {
    keyed: inFrontOfUpstream(async (upstream) => withRemoteKey(await currantGateway(upstream))),
    open: inFrontOfUpstream(currantGateway),
  },
  workloads: { "100b": calling("small"), "1mb": calling("large") },
});
