/** `raisin.d.ts`, which lets editors complete the API that a function's code is given. */
export const RAISIN_DECLARATIONS =
  `// The API of a Currant function. It acts as the caller, with or without \`await\`.
// \`Intl\` and the \`toLocale*\` methods are standard, and default to en-US and UTC.
// The global \`fetch\` is standard too, and needs a \`network_policy\`.
declare namespace raisin {
  type Properties = Record<string, any>;

  interface Node {
    id: string;
    name: string;
    path: string;
    workspace: string;
    node_type: string;
    properties: Properties;
    version: number;
    has_children: boolean;
    created_at: string;
    updated_at: string;
    created_by: string;
    updated_by: string;
  }

  interface Query {
    node_type?: string;
    /** Only direct children of this node. */
    parent_path?: string;
    /** Such as \`{ price: { lt: 50 }, color: "red" }\`. Also: ne, lte, gt, gte, in, contains. */
    where?: Properties;
    /** A field. \`"-price"\` sorts descending. */
    order_by?: string;
    fields?: string[];
    /** 50 by default, and at most 500. */
    limit?: number;
    cursor?: string;
  }

  interface Search {
    query: string;
    mode?: "fulltext" | "vector";
    node_type?: string;
    limit?: number;
  }

  interface Hit {
    node_id: string;
    path: string;
    node_type: string;
    score: number;
    snippet?: string;
  }

  const nodes: {
    /** Null if there is no such node, or the caller may not read it. */
    get(workspace: string, path: string): Node | null;
    getById(workspace: string, id: string): Node | null;
    getChildren(workspace: string, path: string, limit?: number): Node[];
    query(workspace: string, args?: Query): { nodes: Node[]; next_cursor?: string };
    search(
      workspace: string,
      args: Search,
    ): { hits: Hit[]; indexing?: { done: number; total: number }; notice?: string };
    create(
      workspace: string,
      parent: string,
      node: { name: string; node_type: string; properties?: Properties },
    ): Node;
    /** A shallow merge, in which null removes a key. */
    update(
      workspace: string,
      path: string,
      change: { properties: Properties; if_id?: string; if_version?: number },
    ): Node;
    updateProperty(workspace: string, path: string, key: string, value: unknown): Node;
    move(workspace: string, path: string, newParent: string): Node;
    /** Deletes the node and its subtree. */
    delete(workspace: string, path: string): { deleted: true; path: string; count: number };
    /** The bytes of a \`raisin:Asset\`. */
    readAsset(workspace: string, path: string): Uint8Array;
    /**
     * Commits all of the writes of \`callback\`, or none if it throws. It is serializable: after a
     * conflict, \`callback\` runs again. Await the result if \`callback\` is async.
     */
    transaction<T>(callback: () => T): T;
  };

  const functions: {
    /** Runs another function. The caller needs \`execute\` on it. */
    call(path: string, args?: unknown): any;
    execute(path: string, args?: unknown): any;
    /** As \`call\`, but returns at once, so that several calls overlap. */
    callAsync(path: string, args?: unknown): Promise<any>;
  };

  const http: {
    /**
     * Needs a \`network_policy\`. The reply's \`body\` is parsed JSON, in which an integer beyond
     * ±(2^53 - 1) is a string, or text, or a \`Uint8Array\` if it is not valid in its charset.
     */
    fetch(
      url: string | URL,
      options?: {
        method?: string;
        headers?: Record<string, string>;
        /** A string and bytes are sent as they are, \`URLSearchParams\` as a form, the rest as JSON. */
        body?: unknown;
        /** Makes the reply's \`body\` a \`Uint8Array\`, whatever its content. */
        responseType?: "bytes";
      },
    ): { status: number; headers: Record<string, string>; body: any };
  };

  const crypto: { uuid(): string };

  const context: { repo_id: string; branch: string; actor: string };

  const mcp: {
    readonly request: {
      clientCapabilities: Properties;
      inputResponses?: Properties;
      /** What the previous round returned. The client cannot have altered it. */
      requestState?: string;
    };
    progress(done: number, total?: number, message?: string): void;
    /** Return what this gives to send a whole MCP result: images, or an input-required round. */
    result(result: Properties): object;
  };
}
`;

/** With this beside it, an editor applies `raisin.d.ts` to every file under `content/`. */
export const EDITOR_CONFIG = `{
  "compilerOptions": { "target": "es2023", "module": "preserve", "allowImportingTsExtensions": true },
  "include": ["raisin.d.ts", "content"]
}
`;
