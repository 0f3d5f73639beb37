import mime from "mime";
import { ASSET_TYPE, FOLDER_TYPE } from "../content/built-in-types.ts";
import { childPath, cleanName, nameOf, parentOf } from "../content/paths.ts";
import { messageOf, quote } from "../platform/errors.ts";
import { listChildren } from "./children.ts";
import { type Located, type PackageFiles, type Parsed, YAML_EXTENSION } from "./files.ts";
import { findingAt, type Origin, unused, within } from "./findings.ts";
import { nodeFileSchema, type PackageNode, structureNodeSchema } from "./package.ts";

const NODE_FILE = /^\.?node\.ya?ml$/i;
const PRECEDENCE: PackageNode["from"][] = ["folder", "structure", "file"];

type NewNode =
  & Pick<PackageNode, "name" | "from" | "origin">
  & Partial<Pick<PackageNode, "node_type" | "properties" | "file" | "propertiesOrigin">>;

export function mimeTypeOf(name: string): string {
  // The registry gives .ts to MPEG video. In a package it is a function's code.
  if (/\.[cm]?ts$/i.test(name)) return "text/typescript";
  return mime.getType(name) ?? "application/octet-stream";
}

/** Gathers the nodes of one workspace. */
export class NodeCollector {
  constructor(
    private readonly files: PackageFiles,
    private readonly workspace: string,
    private readonly nodes: Map<string, PackageNode>,
  ) {}

  /** Returns the node's path, unless its name is unfit for one. With no type, it is a folder. */
  add(parent: string, node: NewNode): string | undefined {
    const { origin, from, node_type = FOLDER_TYPE, properties = {} } = node;
    let name: string, path: string;
    try {
      name = cleanName(node.name);
      path = childPath(parent, name);
    } catch (error) {
      return this.files.fail(origin, messageOf(error));
    }
    const earlier = this.nodes.get(path);
    if (!earlier || PRECEDENCE.indexOf(from) > PRECEDENCE.indexOf(earlier.from)) {
      const { propertiesOrigin = within(origin, "properties") } = node;
      const { workspace } = this;
      this.nodes.set(path, {
        ...node,
        workspace,
        name,
        path,
        node_type,
        properties,
        propertiesOrigin,
      });
    } else if (from === earlier.from && from !== "folder") {
      this.files.fail(origin, `${earlier.origin.file} also defines ${quote(path)}.`);
    }
    return path;
  }

  /** The nodes that a workspace's own file lists. */
  addStructure(parent: string, { value: items, origin }: Parsed<unknown[]>): void {
    for (const [index, value] of items.entries()) {
      const item = this.files.shape({ value, origin: within(origin, index) }, structureNodeSchema);
      if (!item) continue;
      const { name, node_type, properties, children } = item.value;
      const path = this.add(parent, {
        name,
        node_type: node_type ?? undefined,
        properties,
        from: "structure",
        origin: item.origin,
      });
      if (path && children) {
        this.addStructure(path, { value: children, origin: within(item.origin, "children") });
      }
    }
  }

  /** Everything in a folder under `content/`, which stands for the node at `path`. */
  async addFolder(path: string, folder: Located): Promise<void> {
    for (const [entry, listed] of await listChildren(this.files, folder)) {
      const { name, file } = entry;
      const origin: Origin = { file };
      if (entry.kind === "folder") {
        const child = this.add(path, { name: listed?.name ?? name, from: "folder", origin });
        if (child) await this.addFolder(child, entry);
      } else if (NODE_FILE.test(name) && path !== "/") {
        await this.#addOwnFile(path, entry);
      } else if (NODE_FILE.test(name) || name.startsWith(".")) {
        this.files.note([unused(origin, "file", name, path === "/" ? [] : [".node.yaml"])]);
      } else if (YAML_EXTENSION.test(name) && listed?.mime_type === undefined) {
        const node = await this.files.yaml(entry, nodeFileSchema);
        if (!node) continue;
        const given = listed?.name ?? node.value.name ?? name.replace(YAML_EXTENSION, "");
        this.add(path, { ...node.value, name: given, from: "file", origin: node.origin });
      } else {
        const bytes = await this.files.bytes(entry);
        if (!bytes) continue;
        const file = { bytes, mimeType: listed?.mime_type ?? mimeTypeOf(name) };
        const asset = { name: listed?.name ?? name, properties: listed?.properties, file };
        this.add(path, { ...asset, node_type: ASSET_TYPE, from: "file", origin });
      }
    }
  }

  async #addOwnFile(path: string, entry: Located): Promise<void> {
    const node = await this.files.yaml(entry, nodeFileSchema);
    if (!node) return;
    const { value, origin } = node;
    const name = nameOf(path);
    if (value.name && value.name.normalize("NFC") !== name) {
      const cause = `The folder names this node, so it is ${quote(name)}.`;
      this.files.note([findingAt("skipped", within(origin, "name"), cause)]);
    }
    this.add(parentOf(path), { ...value, name, from: "file", origin });
  }
}
