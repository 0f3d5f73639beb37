// The official conformance runner. Its servers would listen on every interface, so this binds them
// to loopback. A host given to `listen` binds a turn later, and they read their port at once.
import { Server } from "node:net";

const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};

await import("@modelcontextprotocol/conformance/dist/index.js");
