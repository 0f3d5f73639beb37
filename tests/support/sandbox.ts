import { REPO, startCurrant } from "./currant.ts";

/** Currant with helpers to define and invoke functions. `functions` is that config section. */
export async function startSandbox(functions = {}) {
  const app = await startCurrant({ functions });

  /** Adds the function `/name`, with `code` as its `index.js` or as a map of its files. */
  async function define(name, code, properties = {}, workspace = "functions") {
    await app.add(workspace, `/${name}`, "raisin:Function", properties);
    const files = typeof code === "string" ? { "index.js": code } : code;
    for (const [file, text] of Object.entries(files)) {
      await app.upload(workspace, `/${name}/${file}`, text);
    }
  }

  const post = (name, input, token) =>
    app.request("POST", `/api/functions/${REPO}/${encodeURIComponent(name)}/invoke`, {
      input,
    }, token);
  const invoke = async (name, input, token) => (await post(name, input, token)).body;

  let count = 0;
  /** Runs `body` as the body of an async handler, and gives the reply. */
  async function run(body, properties, token) {
    const name = `run-${++count}`;
    await define(name, `export async function handler(input) {\n${body}\n}`, properties);
    return invoke(name, {}, token);
  }

  return Object.assign(app, { define, post, invoke, run });
}

export const EXECUTE = { workspace: "functions", operations: ["execute"] };
