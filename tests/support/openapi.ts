import { Validator } from "@cfworker/json-schema";

const JSON_TYPE = "application/json";

export const documentOf = (app) => app.ok("GET", "/api/openapi.json", undefined, null);

export function operationsOf({ paths }) {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ ...rest, path, method }))
  );
}

/** How `value` breaks one of the document's schemas. */
export function faultsIn({ components }, schema, value) {
  const whole = { ...schema, $defs: components.schemas };
  const local = JSON.stringify(whole).replaceAll("#/components/schemas/", "#/$defs/");
  return new Validator(JSON.parse(local), "2020-12").validate(value).errors
    .map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
}

/** Notes every reply that `fetch` gets, until it is disposed of. */
export function recordReplies() {
  const real = globalThis.fetch;
  const replies = [];
  globalThis.fetch = async (url, init) => {
    const response = await real(url, init);
    const type = response.headers.get("content-type")?.split(";")[0];
    const body = type === JSON_TYPE ? await response.clone().json() : undefined;
    const method = (init?.method ?? "GET").toLowerCase();
    replies.push({ url: new URL(url), method, status: response.status, type, body });
    return response;
  };
  return { replies, [Symbol.dispose]: () => globalThis.fetch = real };
}

/** Of the templates that fit, the one that spells out most. */
function operationFor(operations, { method, url }) {
  const pattern = (path) => `^${path.replace("{path}", ".+").replace(/\{\w+\}/g, "[^/]+")}$`;
  const spelt = ({ path }) => path.replace(/\{\w+\}/g, "").length;
  return operations.filter((one) => one.method === method && url.pathname.match(pattern(one.path)))
    .sort((a, b) => spelt(b) - spelt(a))[0];
}

/** Every way in which the replies and the document disagree, or the replies leave it unproven. */
export function disagreements(document, replies) {
  const operations = operationsOf(document);
  const [found, seen] = [[], new Set()];
  const note = ({ method, path }, fault) => found.push(`${method} ${path}: ${fault}`);
  for (const reply of replies) {
    const { status, type, body } = reply;
    const operation = operationFor(operations, reply);
    const response = operation.responses[status] ?? (status >= 400 && operation.responses.default);
    const content = response?.content?.[type] ?? response?.content?.["*/*"];
    seen.add(operation).add(content);
    if (!response) note(operation, `${status} is not listed`);
    else if (!content && (type || response.content)) note(operation, `${status} gave ${type}`);
    else if (content?.schema) {
      for (const fault of faultsIn(document, content.schema, body)) note(operation, fault);
    }
  }
  for (const operation of operations) {
    if (!seen.has(operation)) note(operation, "never called");
    for (const [status, { content }] of Object.entries(operation.responses)) {
      const json = content?.[JSON_TYPE];
      if (json && !json.schema) note(operation, `${status} has no schema`);
      if (json && status !== "default" && !seen.has(json)) note(operation, `never gave ${status}`);
    }
  }
  return found;
}
