/** The client capabilities that Currant declares to a server. */
import { isObject, type JsonObject } from "../../platform/json.ts";

const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";
/** A tool with a widget also returns ordinary content, so every session can declare this. */
const EXTENSIONS = { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } };
const INPUT_CAPABILITIES: Record<string, JsonObject> = {
  elicitation: { form: {}, url: {} },
  sampling: { context: {}, tools: {} },
  roots: {},
};

/** For discovery and for a session that callers share. A server may list tools by capability. */
export const ALL_CAPABILITIES: JsonObject = { ...INPUT_CAPABILITIES, extensions: EXTENSIONS };

/** What `initialize` declares, with a `key` that is equal for equal capabilities. */
export interface SessionCapabilities {
  key: string;
  declared: JsonObject;
}

export const SHARED_CAPABILITIES: SessionCapabilities = { key: "all", declared: ALL_CAPABILITIES };
const NO_CAPABILITIES: SessionCapabilities = { key: "", declared: { extensions: EXTENSIONS } };

/** Those of a client's capabilities that a session of its own declares. */
export function selectCapabilities(client: JsonObject | undefined): SessionCapabilities {
  const entries = Object.entries(INPUT_CAPABILITIES).flatMap(([name, features]) => {
    const declared = client?.[name];
    if (!isObject(declared)) return [];
    const supported = Object.entries(features).filter(([feature]) => declared[feature]);
    return [[name, Object.fromEntries(supported)]];
  });
  if (entries.length === 0) return NO_CAPABILITIES;
  const declared = { ...Object.fromEntries(entries), extensions: EXTENSIONS };
  return { key: JSON.stringify(entries), declared };
}

/** A server that ran the call as a task would have a result that the caller could never fetch. */
export function omitTasksExtension(capabilities: JsonObject): JsonObject {
  if (!isObject(capabilities.extensions)) return capabilities;
  const { [TASKS_EXTENSION]: _, ...extensions } = capabilities.extensions;
  return { ...capabilities, extensions };
}
