import assert from "node:assert/strict";
import { REPO, startCurrant, until } from "./currant.ts";

export const CONNECTIONS = `/api/mcp-connections/${REPO}`;
export const LOOPBACK = { allow_private_addresses: true };

/** One connection's routes. `path` is what follows its slug. */
function connectionOf(app, slug) {
  const at = (path = "") => `${CONNECTIONS}/${slug}${path}`;
  const connection = {
    request: (method, path, body, token) => app.request(method, at(path), body, token),
    ok: (method, path, body) => app.ok(method, at(path), body),
    view: () => app.ok("GET", at()),
    patch: (settings) => app.ok("PATCH", at(), settings),
    test: () => app.ok("POST", at("/test")),
    listing: () => app.ok("GET", at("/tools")),
    /** The state of each tool by remote name, with " off" after a disabled one's. */
    states: async () =>
      Object.fromEntries((await connection.listing()).tools.map((tool) => [
        tool.remote_name,
        tool.state + (tool.enabled ? "" : " off"),
      ])),
    /** Waits for a job to end, and gives it. */
    job: ({ job_id }) =>
      until(async () => {
        const job = await app.ok("GET", at(`/jobs/${job_id}`));
        return ["done", "failed"].includes(job.status) && job;
      }, "the job"),
    refresh: async () => connection.job(await app.ok("POST", at("/refresh-tools"))),
    /** Waits until the actor is in these states, given by region, and gives the view. */
    reaches: (states) =>
      until(async () => {
        const view = await connection.view();
        return Object.entries(states).every(([region, state]) => view.state?.[region] === state) &&
          view;
      }, JSON.stringify(states)),
    /** Waits for a health status or an error code, and gives the record. */
    becomes: (wanted) =>
      until(async () => {
        const { health } = await connection.view();
        return [health.status, health.error_code].includes(wanted) && health;
      }, `${slug} to be ${wanted}`),
    hasTools: (count) =>
      until(async () => (await connection.view()).tool_count === count, `${count} tools`),
  };
  return connection;
}

/** Adds helpers for connections to a running Currant. */
export function withConnections(app) {
  return Object.assign(app, {
    connection: (slug) => connectionOf(app, slug),
    /** Creates an enabled connection, and does not wait for it. */
    async save(slug, { url }, settings = {}) {
      await app.ok("POST", CONNECTIONS, { slug, url, enabled: true, ...settings });
      return connectionOf(app, slug);
    },
    /** `save`, then waits for the first discovery. */
    async connect(slug, remote, settings) {
      const connection = await app.save(slug, remote, settings);
      await until(async () => (await connection.listing()).last_synced_at, `${slug}'s discovery`);
      return connection;
    },
    invoke: (name, input, token) =>
      app.ok("POST", `/api/functions/${REPO}/${name}/invoke`, { input }, token),
    async toolNames(server, token) {
      const { body, text } = await app.rpc(server, "tools/list", {}, token);
      assert.ok(body.result, text);
      return body.result.tools.map(({ name }) => name);
    },
  });
}

/** A Currant that may dial loopback. `client` is the rest of `[mcp_client]`. */
export async function startGateway(client = {}, secrets = {}) {
  return withConnections(await startCurrant({ mcp_client: { ...LOOPBACK, ...client } }, secrets));
}

export function assertRefused({ status, body, text }, expected, pattern = /./) {
  assert.equal(status, expected, text);
  assert.match(`${body.code} ${body.message}`, pattern);
  return body.details;
}
