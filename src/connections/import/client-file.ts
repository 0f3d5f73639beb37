/** Finds the server entries in the configuration file of an MCP client. */
import { getNodeValue, type Node } from "jsonc-parser";
import { invalid } from "../../platform/errors.ts";
import { isObject } from "../../platform/json.ts";
import { detectFormat, parseSyntaxTree } from "./syntax.ts";

const MAX_ENTRIES = 1000;
const SERVER_SECTIONS = ["mcpservers", "servers", "mcp.servers", "contextservers"];
/** VS Code's settings, workspace and dev container files nest the section in these. */
const OUTER_SECTIONS = ["mcp", "settings", "customizations", "vscode"];

/** A value that VS Code prompts its user for. */
export interface Input {
  fallback?: string;
  password: boolean;
}

export interface Entry {
  name: string;
  /** The directory of the Claude Code project that has it. */
  project?: string;
  /** Its value in the file. */
  settings: unknown;
  /** Whether a list outside the entry disables it. */
  isExcluded: boolean;
  /** The inputs that its file declares, by id. */
  inputs: ReadonlyMap<string, Input>;
}

/** `mcpServers`, `mcp_servers` and `McpServers` are one key. */
export function normalizeKey(key: string): string {
  return key.toLowerCase().replace(/[\s_-]/g, "");
}

/** In the file's order, including both members of a duplicate key. */
function listMembers(node: Node): [key: string, value: Node][] {
  return node.type === "object"
    ? node.children!.map(({ children }) => [children![0].value, children![1]])
    : [];
}

function findValues(node: Node, keys: string[]): Node[] {
  return listMembers(node).flatMap(([key, value]) => keys.includes(normalizeKey(key)) ? value : []);
}

function listItems(nodes: Node[], key: string): unknown[] {
  return nodes.flatMap((node) => findValues(node, [key])).flatMap(getNodeValue);
}

function listContainers(node: Node): Node[] {
  return [node, ...findValues(node, OUTER_SECTIONS).flatMap(listContainers)];
}

function hasServerMember(node: Node): boolean {
  return listMembers(node).some(([, value]) =>
    findValues(value, ["url", "serverurl", "httpurl", "command"]).length > 0
  );
}

/** A section is an object keyed by name, or Continue's list of objects that each have a `name`. */
function listNamedValues(section: Node): [name: string, value: Node][] {
  if (section.type === "object" || section.type === "null") return listMembers(section);
  if (section.type !== "array") {
    throw invalid("The file's servers must be an object, with each under its name.");
  }
  return section.children!.map((
    item,
    index,
  ) => [String(findValues(item, ["name"])[0]?.value ?? `server ${index + 1}`), item]);
}

function listEntries(root: Node, sectionKeys: string[]): Entry[] {
  const containers = listContainers(root);
  const mcpSettings = findValues(root, ["mcp"]);
  const projects = findValues(root, ["projects"]).flatMap(listMembers);
  const sections = containers.flatMap((container) => findValues(container, sectionKeys));
  // opencode has the servers directly in `mcp`, and a Claude Code plugin has them at the root.
  if (sections.length === 0) sections.push(...[...mcpSettings, root].filter(hasServerMember));
  if (sections.length === 0 && projects.length === 0) {
    throw invalid('The file has no "mcpServers" or "servers" section.');
  }
  const inputs = new Map(
    listItems(containers, "inputs").filter(isObject).map(({ id, default: value, password }) => [
      String(id),
      { fallback: typeof value === "string" ? value : undefined, password: password === true },
    ]),
  );
  // Gemini CLI has `mcp.allowed` and `mcp.excluded`, and Claude Code a list in each project.
  const allowedNames = listItems(mcpSettings, "allowed");
  const readSection = (section: Node, excludedNames: unknown[], project?: string): Entry[] =>
    listNamedValues(section).map(([name, value]) => ({
      name,
      project,
      settings: getNodeValue(value),
      isExcluded: excludedNames.includes(name) ||
        (allowedNames.length > 0 && !allowedNames.includes(name)),
      inputs,
    }));
  return [
    ...sections.flatMap((section) => readSection(section, listItems(mcpSettings, "excluded"))),
    ...projects.flatMap(([project, node]) =>
      findValues(node, SERVER_SECTIONS).flatMap((section) =>
        readSection(section, listItems([node], "disabledmcpservers"), project)
      )
    ),
  ];
}

/** Throws `VALIDATION_FAILED` if `content` is not a client's file. */
export async function parseClientFile(content: string): Promise<Entry[]> {
  const text = content.replace(/^\ufeff/, "");
  const format = detectFormat(text);
  // Goose's section. In VS Code's JSON files, `extensions` lists editor extensions.
  const sectionKeys = format === "YAML" ? [...SERVER_SECTIONS, "extensions"] : SERVER_SECTIONS;
  try {
    const entries = listEntries(await parseSyntaxTree(text, format), sectionKeys);
    if (entries.length <= MAX_ENTRIES) return entries;
    throw invalid(`The file has more than ${MAX_ENTRIES} servers.`);
  } catch (error) {
    throw error instanceof RangeError ? invalid("The file nests too deeply.") : error;
  }
}
