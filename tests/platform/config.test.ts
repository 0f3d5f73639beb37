import assert from "node:assert/strict";
import { environmentSettings, readConfigFile, resolveConfig } from "../../src/platform/config.ts";

async function fromFile(text) {
  const file = await Deno.makeTempFile({ suffix: ".toml" });
  await Deno.writeFile(file, typeof text === "string" ? new TextEncoder().encode(text) : text);
  return readConfigFile(file).finally(() => Deno.remove(file));
}

Deno.test("an unknown key or section, a wrong value and broken TOML are named", async () => {
  await assert.rejects(fromFile("[server]\nbase_uri = 'x'"), /"base_uri".*Did you mean "base_url"/);
  await assert.rejects(fromFile("[sever]"), /"sever".*Did you mean "server"/);
  await assert.rejects(fromFile("[server]\nport = 'x'"), /server\.port/);
  await assert.rejects(fromFile("[server"), /Cannot read .*\.toml/);
});

Deno.test("flags beat the environment, which beats a file saved with a BOM and CRLF", async () => {
  const file = await fromFile(
    "\ufeff[server]\r\nport = 1\r\nbase_url = 'https://file.example/'\r\n",
  );
  const env = environmentSettings({ CURRANT_BASE_URL: "https://env.example" });
  const resolved = (...layers) => {
    const { host, port, base_url } = resolveConfig(...layers).server;
    return [host, port, base_url];
  };
  assert.deepEqual(resolved(file, environmentSettings({})), [
    "127.0.0.1",
    1,
    "https://file.example",
  ]);
  assert.deepEqual(resolved(file, env, { server: { port: 2 } }), [
    "127.0.0.1",
    2,
    "https://env.example",
  ]);
  assert.equal(
    resolved(env, { server: { base_url: "https://flag.example" } })[2],
    "https://flag.example",
  );
});

Deno.test("capitals, quoted numbers and old line ends are read, and pasting's faults are named", async () => {
  const { server } = resolveConfig(
    await fromFile('[server]\rport = "9000"\rlog_level = "DEBUG"\r'),
  );
  assert.deepEqual([server.port, server.log_level], [9000, "debug"]);
  await assert.rejects(fromFile('[server]\nport = ""'), /server\.port/);
  await assert.rejects(fromFile("[server]\nport =\u00a01"), /line 2.*no-break space/);
  await assert.rejects(fromFile("```toml\n[server]\n```"), /Markdown fence/);
  const latin1 = Uint8Array.from('[store]\ndata = "données"', (letter) => letter.charCodeAt(0));
  await assert.rejects(fromFile(latin1), /not UTF-8/);
});
