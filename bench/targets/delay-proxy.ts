/**
 * A loopback TCP proxy that delays every reply, as a network would. Arguments: the port of its HTTP
 * control endpoint and the upstream port. `GET /?delay_ms=N` sets the delay, and returns the proxy's port.
 */
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { HOST } from "../harness/server.ts";

const [controlPort, upstreamPort] = Deno.args.map(Number);
let delayMs = 0;

const proxy = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ host: HOST, port: upstreamPort, noDelay: true });
  client.pipe(upstream);
  upstream.on("data", (bytes) => setTimeout(() => client.write(bytes), delayMs));
  client.on("error", () => {}).on("close", () => upstream.destroy());
  upstream.on("error", () => {}).on("close", () => setTimeout(() => client.destroy(), delayMs));
}).listen(0, HOST);
await once(proxy, "listening");

Deno.serve({ hostname: HOST, port: controlPort }, ({ url }) => {
  delayMs = Number(new URL(url).searchParams.get("delay_ms"));
  return Response.json((proxy.address() as AddressInfo).port);
});
