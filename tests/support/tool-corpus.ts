import { remoteTool } from "./remotes.ts";

function rowsOf(file) {
  const text = Deno.readTextFileSync(new URL(`../mcp/tool-search/${file}`, import.meta.url));
  return text.split("\n").filter((line) => line && !line.startsWith("#"))
    .map((line) => line.split(" | "));
}

/** The made-up tools, by the connection that has them. */
export function corpus() {
  const services = new Map();
  let tools;
  for (const [name, description, parameters] of rowsOf("tools.txt")) {
    if (name.startsWith("[")) {
      services.set(name.slice(1, -1), tools = []);
      continue;
    }
    const properties = Object.fromEntries(
      parameters.split(" ").map((parameter) => [parameter, { type: "string" }]),
    );
    tools.push(remoteTool(name, { description, inputSchema: { type: "object", properties } }));
  }
  return services;
}

/** Pairs of a query and the name under which a server re-exports the right tool. */
export function labelledQueries(file) {
  return rowsOf(file).map((
    [query, label],
  ) => [query, label.toLowerCase().replace(/(?<!_)_(?!_)/g, "-")]);
}
