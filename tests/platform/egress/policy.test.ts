import assert from "node:assert/strict";
import { createEgress } from "../../../src/platform/egress/egress.ts";

/** `vet` never dials, and the resolver is a stand-in, so nothing here touches a network. */
function verdict(url, { addresses = ["93.184.215.14"], resolve, ...policy } = {}) {
  const egress = createEgress(
    { allowedHosts: [], allowPrivateAddresses: false, timeoutMs: 50, ...policy },
    resolve ?? (() => Promise.resolve(addresses)),
  );
  return egress.vet(url).then(() => "allowed", (error) => error.reason);
}

const literal = (address) => `https://${address.includes(":") ? `[${address}]` : address}/`;

async function assertVerdicts(addresses, byDefault, withPrivate) {
  for (const address of addresses) {
    for (const url of [literal(address), "https://remote.test/"]) {
      const given = { addresses: [address] };
      assert.equal(await verdict(url, given), byDefault, address);
      const opened = { ...given, allowPrivateAddresses: true };
      assert.equal(await verdict(url, opened), withPrivate, address);
    }
  }
}

Deno.test("public addresses are allowed", () =>
  assertVerdicts(["93.184.215.14", "2606:4700::1111"], "allowed", "allowed"));

Deno.test("loopback and private addresses need the policy's leave", () =>
  assertVerdicts(
    ["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "::1", "fd12::1"]
      .concat("::ffff:127.0.0.1"),
    "refused",
    "allowed",
  ));

Deno.test("link-local, metadata and reserved addresses are never allowed", () =>
  assertVerdicts(
    ["169.254.169.254", "::ffff:169.254.169.254", "fe80::1", "fd00:ec2::254", "100.100.100.200"]
      .concat("0.0.0.0", "::", "224.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "4000::1"),
    "refused",
    "refused",
  ));

Deno.test("other spellings of an address are judged as the address", async () => {
  for (const host of ["2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1."]) {
    assert.equal(await verdict(`https://${host}/`), "refused", host);
  }
});

Deno.test("one private address among public ones refuses the name", async () => {
  const addresses = ["93.184.215.14", "10.0.0.1"];
  assert.equal(await verdict("https://remote.test/", { addresses }), "refused");
});

Deno.test("only https is allowed, and plain http along with private addresses", async () => {
  assert.equal(await verdict("http://remote.test/"), "refused");
  assert.equal(await verdict("http://remote.test/", { allowPrivateAddresses: true }), "allowed");
  for (const url of ["ftp://remote.test/", "data:,x", "remote.test", "https://a:b@remote.test/"]) {
    assert.equal(await verdict(url, { allowPrivateAddresses: true }), "refused", url);
  }
});

Deno.test("a wildcard host matches sub-domains and not the apex", async () => {
  const allowedHosts = ["*.Example.test", "exact.test"];
  const expected = {
    "a.example.test": "allowed",
    "a.b.EXAMPLE.test.": "allowed",
    "exact.test:8443": "allowed",
    "example.test": "refused",
    "badexample.test": "refused",
    "a.example.test.other.test": "refused",
    "a.exact.test": "refused",
  };
  for (const [host, outcome] of Object.entries(expected)) {
    assert.equal(await verdict(`https://${host}/`, { allowedHosts }), outcome, host);
  }
});

Deno.test("a name that fails to resolve, or takes too long, is not a refusal", async () => {
  for (
    const resolve of [() => Promise.reject(new Error("ENOTFOUND")), () => new Promise(() => {})]
  ) {
    assert.equal(await verdict("https://remote.test/", { resolve }), "dns");
  }
});
