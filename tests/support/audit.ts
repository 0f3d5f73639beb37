import { REPO } from "./currant.ts";

export const DATA = {
  workspaces: ["products"],
  operations: ["get_node", "create_node", "delete_node"],
};

/** The entries that match, oldest first. */
export async function entriesOf(app, query = {}, repo = REPO) {
  const path = `/api/audit${repo && `/${repo}`}?${new URLSearchParams({ limit: 1000, ...query })}`;
  return (await app.ok("GET", path)).entries.reverse();
}

export const brief = ({ user, kind, name, outcome }) => `${user} ${kind} ${name} ${outcome}`;

/** Adds the function `/name`, whose handler has the given body. */
export async function addFunction(app, name, body) {
  await app.add("functions", `/${name}`, "raisin:Function", { entry_file: "index.js:run" });
  const code = `async function run(input) { ${body} }`;
  await app.add("functions", `/${name}/index.js`, "raisin:Asset", { code });
}
