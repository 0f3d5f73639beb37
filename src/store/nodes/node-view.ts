import type { JsonObject } from "../../platform/json.ts";
import { type Node, type NodeRow, parseNodeRow, type StoredNode } from "./nodes.ts";
import type { WorkspaceRecord } from "./workspaces.ts";

/** Printable ASCII without `"` and `\`, which JSON writes unchanged. */
const NEEDS_NO_ESCAPES = /^[ !#-[\]-~]*$/;

/** The content of a JSON string literal. The test costs a fraction of `JSON.stringify`. */
function escapeString(text: string): string {
  return NEEDS_NO_ESCAPES.test(text) ? text : JSON.stringify(text).slice(1, -1);
}

/**
 * Returns a function that finds the string value of the top-level property `name` in JSON text,
 * without parsing the rest. That returns undefined wherever only a parser can decide.
 */
function createStringFinder(name: string): (json: string) => string | undefined {
  if (!/^\w+$/.test(name)) return () => undefined;
  const prefix = `"${name}":"`;
  return (json) => {
    const index = json.indexOf(prefix);
    if (index < 0) return undefined;
    const start = index + prefix.length;
    const end = json.indexOf('"', start);
    // With no escape and no nested object up to `end`, the match is a whole top-level member.
    const isBeyondMatch = (found: number): boolean => found < 0 || found > end;
    return isBeyondMatch(json.indexOf("\\")) && isBeyondMatch(json.indexOf("{", 1))
      // A copy, since a slice would keep the whole text in memory.
      ? JSON.parse(json.slice(start - 1, end + 1))
      : undefined;
  };
}

/** Returns a function that reads the property `name` of a node, or undefined if it is absent. */
export function createPropertyReader(name: string): (node: Node) => unknown {
  const findString = createStringFinder(name);
  return (node) => {
    const found = node instanceof NodeView ? findString(node.propertiesJson) : undefined;
    return found ?? (Object.hasOwn(node.properties, name) ? node.properties[name] : undefined);
  };
}

/**
 * A node that reads its fields from its row, and parses its properties only if they are used. The
 * fields are accessors, so copy `node` and not the view.
 */
export class NodeView implements Node {
  readonly #row: NodeRow;
  readonly #space: WorkspaceRecord;
  #node: StoredNode | undefined;

  constructor(row: NodeRow, space: WorkspaceRecord) {
    this.#row = row;
    this.#space = space;
  }

  get node(): StoredNode {
    return this.#node ??= parseNodeRow(this.#row, this.#space);
  }

  get id(): string {
    return this.#row[1];
  }

  get name(): string {
    return this.#row[4];
  }

  get path(): string {
    return this.#row[5];
  }

  get workspace(): string {
    return this.#space.workspace;
  }

  get node_type(): string {
    return this.#row[6];
  }

  get version(): number {
    return this.#row[7];
  }

  get created_at(): string {
    return this.#row[8];
  }

  get updated_at(): string {
    return this.#row[9];
  }

  get created_by(): string {
    return this.#row[10];
  }

  get updated_by(): string {
    return this.#row[11];
  }

  get properties(): JsonObject {
    return this.node.properties;
  }

  get propertiesJson(): string {
    return this.#row[13];
  }

  get has_children(): boolean {
    return this.#row[14] !== null;
  }
}

/** What `JSON.stringify` returns for `node` with all its properties and this `has_children`. */
export function serializeNode(node: NodeView, hasChildren: boolean): string {
  return `{"id":"${escapeString(node.id)}","name":"${escapeString(node.name)}",` +
    `"path":"${escapeString(node.path)}","workspace":"${escapeString(node.workspace)}",` +
    `"node_type":"${escapeString(node.node_type)}","properties":${node.propertiesJson},` +
    `"version":${node.version},"has_children":${hasChildren},` +
    `"created_at":"${escapeString(node.created_at)}","updated_at":"${
      escapeString(node.updated_at)
    }",` +
    `"created_by":"${escapeString(node.created_by)}","updated_by":"${
      escapeString(node.updated_by)
    }"}`;
}
