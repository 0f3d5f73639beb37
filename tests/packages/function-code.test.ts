import assert from "node:assert/strict";
import { PACKAGE_CHECKS } from "../../src/mcp/package-checks.ts";
import { describeFinding } from "../../src/packages/findings.ts";
import { validatePackage } from "../../src/packages/validation/validate.ts";
import { startCurrant } from "../support/currant.ts";
import { install, MANIFEST, nodeFile, packageOf } from "../support/packages.ts";

const HANDLER = "export function handler() {}";

/** The files of one function. The first source is its entry file. */
function createFunctionFiles(name, sources, properties = {}) {
  const entry_file = Object.keys(sources)[0];
  const files = {
    ...sources,
    ".node.yaml": nodeFile("raisin:Function", { entry_file, ...properties }),
  };
  return Object.entries(files).map(([file, text]) => [`content/functions/${name}/${file}`, text]);
}

async function listErrors(cases) {
  const files = cases.flatMap(([name, sources, properties]) =>
    createFunctionFiles(name, sources, properties)
  );
  const contents = await packageOf({ ...MANIFEST, ...Object.fromEntries(files) });
  const { errors } = await validatePackage(contents, PACKAGE_CHECKS);
  return errors.map((error) => describeFinding(error).replace("content/functions/", ""));
}

Deno.test("code that does not load is an error at its file and line", async () => {
  const cases = [
    [{ "index.js": "function handler() {\n  return 1 +;\n}" }, /index.js:2: SyntaxError/],
    [{ "index.js": "function handler() {\n  return 1;\n" }, /index.js:2: SyntaxError/],
    [{ "index.ts": `${HANDLER}\n\nconst a: = 1;` }, /index.ts:3: .*not valid TypeScript/],
    [
      { "index.js": `// "zod"\nimport { z } from "zod";\n${HANDLER}` },
      /index.js:2: Cannot import "zod"/,
    ],
    [
      { "index.js": `import "./a.js";\n${HANDLER}`, "a.js": "\n\nimport 'npm:a';" },
      /a.js:3: .*"npm:a"/,
    ],
    [{ "index.js": `\nimport "./gone.js";\n${HANDLER}` }, /index.js:2: .*no file at/],
    [{ "index.js": `import "./a.js";\n${HANDLER}`, "a.js": "\nlet let;" }, /a.js:2: SyntaxError/],
    [{ "index.js": `import { b } from "./a.js";\n${HANDLER}`, "a.js": "" }, /index.js:1: .*'b'/],
    [{ "index.js": `\nconst fs = require("fs");\n${HANDLER}` }, /index.js:2: .*require/],
    [{ "index.js": "export function main() {}" }, /index.js:1: .*a function "handler"/],
    [{ "index.js": "function handler() {}\nexport {};" }, /index.js:1: .*a function "handler"/],
    [{ "index.js": "await new Promise((r) => setTimeout(r, 20))" }, /a function "handler"/],
    [{ "index.js": "const handler = 1;" }, /index.js:1: .*a function "handler"/],
  ];
  const errors = await listErrors(cases.map(([sources], index) => [`f${index + 10}`, sources]));
  assert.equal(errors.length, cases.length, errors.join("\n"));
  cases.forEach(([, pattern], index) => assert.match(errors[index], pattern));
});

Deno.test("every form of handler that runs is accepted, and none is called", async () => {
  const body = "{ throw new Error('called'); }";
  const errors = await listErrors([
    ["script", { "index.js": `const handler = () => ${body} // comment` }],
    ["strict", { "index.js": `"use strict"; function handler() ${body}` }],
    ["global", { "index.js": `globalThis.handler = () => ${body}; export {};` }],
    ["reexport", {
      "index.ts": `export * from "./a";`,
      "a.ts": `export function handler(): void ${body}`,
    }],
    ["enum", { "index.ts": `enum A { B }\nawait 1;\nconsole.log(A.B);\n${HANDLER}` }],
    ["default", { "index.js": `export default () => ${body}` }, { entry_file: "index.js:default" }],
  ]);
  assert.deepEqual(errors, []);
});

Deno.test("top-level code has no effect on the store during an install", async () => {
  await using app = await startCurrant();
  const code =
    `raisin.nodes.create("functions", "/", { name: "leak", node_type: "T" });\n${HANDLER}`;
  const files = Object.fromEntries(createFunctionFiles("f", { "index.js": code }));
  await install(app, await packageOf({ ...MANIFEST, ...files }));
  assert.equal((await app.request("GET", app.nodeUrl("functions", "/leak"))).status, 404);
});

Deno.test("a package may rely on another's nodes, but not on those that it drops", async () => {
  await using app = await startCurrant();
  const library = Object.fromEntries(createFunctionFiles("lib", { "index.js": HANDLER }));
  const dependent = {
    ...Object.fromEntries(createFunctionFiles("f", { "index.js": `export * from "/lib";` })),
    "content/mcp/s.yaml": nodeFile("raisin:McpServer", {
      name: "S",
      slug: "s",
      tools: [{ function: "/lib" }],
    }),
  };
  const installFiles = async (name, files) =>
    install(app, await packageOf({ "manifest.yaml": `name: ${name}\nversion: 1`, ...files }));
  const missing = /no file at "\/lib"[^]*no function at "\/lib"/;
  await assert.rejects(installFiles("app", dependent), missing);
  await installFiles("library", library);
  await assert.rejects(installFiles("library", dependent), missing);
  assert.deepEqual((await installFiles("app", dependent)).warnings, []);
});
