import { MANIFEST, nodeFile, packageOf } from "../packages.ts";
import * as handlers from "./tools.js";

const TOOL_NAMES = Object.keys(handlers);

export const INPUT_SCHEMAS = {
  test_headers: {
    type: "object",
    properties: { region: { type: "string", "x-mcp-header": "Region" } },
  },
  json_schema_2020_12_tool: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { $anchor: "address", type: "string" } },
    properties: { address: { $ref: "#address" }, collect: { type: "boolean" }, till: {} },
    allOf: [{ anyOf: [{ required: ["address"] }, { required: ["collect"] }] }],
    if: { required: ["collect"] },
    then: { required: ["till"] },
    else: { required: ["address"] },
    additionalProperties: false,
  },
};

/** What the server has besides its tools. The runner brings no credential. */
const OPEN_SERVER = { public: true, data: { workspaces: ["products"], resources: true } };
const READS_PRODUCTS = { workspace: "products", path: "**", operations: ["read"] };

const EDITS_A_TOOL = {
  workspace: "functions",
  path: "lib/test_simple_text",
  operations: ["read", "update"],
  node_types: ["raisin:Function"],
};

/** A package with the server `fixture`, and a function for each export of `tools.js`. */
export async function fixturePackage() {
  const functions = TOOL_NAMES.flatMap((name) => [
    [
      `content/functions/lib/${name}/.node.yaml`,
      nodeFile("raisin:Function", {
        description: `Serves the scenarios that call ${name}.`,
        input_schema: INPUT_SCHEMAS[name],
        mcp: { enabled: true },
      }),
    ],
    [`content/functions/lib/${name}/index.js`, `export { ${name} as handler } from "../tools.js";`],
  ]);
  return packageOf({
    ...MANIFEST,
    ...Object.fromEntries(functions),
    "content/functions/lib/tools.js": await Deno.readTextFile(new URL("tools.js", import.meta.url)),
    "workspaces/products.yaml": "name: products",
    "content/mcp/fixture.yaml": nodeFile("raisin:McpServer", {
      name: "Fixture",
      slug: "fixture",
      ...OPEN_SERVER,
    }),
    "content/_raisin__access_control/roles/anonymous.yaml": nodeFile("raisin:Role", {
      permissions: [READS_PRODUCTS, EDITS_A_TOOL],
    }),
  });
}
