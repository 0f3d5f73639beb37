import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Stands between a node and a test's PostgreSQL, as a network that can fail. */
export async function startDatabaseRelay(databaseUrl) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  const sockets = new Set();
  let [state, loseCommitReply] = ["open", false];

  const server = createServer({ noDelay: true }, (node) => {
    if (state === "cut") return node.destroy();
    const database = connect(target);
    for (const [from, to] of [[node, database], [database, node]]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => (sockets.delete(from), to.destroy()));
      from.on("data", (bytes) => {
        if (!loseCommitReply || from !== database || !bytes.includes("COMMIT\0")) {
          return to.write(bytes);
        }
        loseCommitReply = false;
        from.destroy();
      });
      if (state === "stalled") from.pause();
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  url.port = server.address().port;

  function enter(next, action) {
    state = next;
    for (const socket of sockets) socket[action]();
  }
  return {
    url: url.href,
    cut: () => enter("cut", "destroy"),
    /** Passes nothing on, and closes nothing. */
    stall: () => enter("stalled", "pause"),
    mend: () => enter("open", "resume"),
    loseNextCommitReply: () => void (loseCommitReply = true),
    [Symbol.dispose]() {
      enter("cut", "destroy");
      server.close();
    },
  };
}
