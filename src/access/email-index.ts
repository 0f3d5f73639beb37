import { isGapSignal } from "../store/engine/changes.ts";
import type { Sql } from "../store/engine/database.ts";
import type { WorkspaceRecord } from "../store/nodes/workspaces.ts";
import { findNodeById, type Node } from "../store/nodes/nodes.ts";
import { scan } from "../store/nodes/scans.ts";
import type { Store } from "../store/engine/store.ts";
import { affectsAccess } from "./access.ts";
import { getUserId, USER_TYPE } from "./definitions.ts";

/** Past this many changes between two look-ups, reading every user again is no slower. */
const MAX_UNREAD = 1000;

interface Book {
  /** The ids of the nodes that have, or once had, each address. */
  holders: Map<string, Set<string>>;
  /** Nodes that have changed since they were read. */
  unread: Set<string>;
  /** Settles once the reads that have been started are in `holders`. */
  reading: Promise<void>;
}

/** A user's email address, in the form in which addresses are compared. */
export function getEmailKey(
  { properties: { email } }: Pick<Node, "properties">,
): string | undefined {
  return typeof email === "string" ? email.toLowerCase() : undefined;
}

function enter({ holders }: Pick<Book, "holders">, node: Node | undefined): void {
  const address = node && getEmailKey(node);
  if (address) holders.getOrInsert(address, new Set()).add(node.id);
}

/** Finds users by email address without reading them all, for each sign-in and each new user. */
export class EmailIndex {
  readonly #books = new Map<string, Book>();
  /** For each open transaction, the ids of the nodes that have claimed each address in it. */
  readonly #uncommitted = new WeakMap<Sql, Map<string, Set<string>>>();

  constructor(private readonly store: Store) {
    store.onChange((changes) => {
      for (const change of changes) {
        if (isGapSignal(change)) this.#books.clear();
        if (change.kind === "signal" || !affectsAccess(change)) continue;
        const unread = this.#books.get(change.repo)?.unread.add(change.id);
        if (unread && unread.size > MAX_UNREAD) this.#books.delete(change.repo);
      }
    });
  }

  /** The user nodes in a repo's access `space` that have this address, in any letter case. */
  async find(space: WorkspaceRecord, email: string): Promise<Node[]> {
    const address = email.toLowerCase();
    const nodes = await this.#read(space, await this.#listCandidateIds(space, address));
    return nodes.filter((node) => getEmailKey(node) === address);
  }

  /**
   * Registers the address of `node`, which the transaction of `db` is about to write. Returns
   * another user who has that address, if there is one.
   */
  async claim(db: Sql, space: WorkspaceRecord, node: Node): Promise<Node | undefined> {
    const address = getEmailKey(node);
    if (!address) return undefined;
    const committedIds = await this.#listCandidateIds(space, address);
    const uncommittedIds = this.#uncommitted.getOrInsert(db, new Map()).getOrInsert(
      address,
      new Set(),
    );
    const otherIds = [...committedIds, ...uncommittedIds].filter((id) => id !== node.id);
    const owner = (await this.#read(space, otherIds, db))
      .find((other) => getUserId(other) !== undefined && getEmailKey(other) === address);
    if (!owner) uncommittedIds.add(node.id);
    return owner;
  }

  /** The ids of the committed nodes that have, or once had, `address`. */
  async #listCandidateIds(space: WorkspaceRecord, address: string): Promise<string[]> {
    const book = this.#books.getOrInsertComputed(space.repo, () => this.#open(space));
    const changed = [...book.unread];
    book.unread.clear();
    book.reading = book.reading.then(async () => {
      for (const node of await this.#read(space, changed)) enter(book, node);
    });
    await book.reading.catch((error) => {
      this.#books.delete(space.repo);
      throw error;
    });
    return [...book.holders.get(address) ?? []];
  }

  async #read(space: WorkspaceRecord, ids: string[], db: Sql = this.store.reader): Promise<Node[]> {
    const nodes = await Promise.all(ids.map((id) => findNodeById(db, space, id)));
    return nodes.flatMap((node) => node?.node_type === USER_TYPE ? node : []);
  }

  #open(space: WorkspaceRecord): Book {
    const holders: Book["holders"] = new Map();
    const readAll = async (): Promise<void> => {
      for await (const batch of scan(this.store.reader, space, { nodeType: USER_TYPE })) {
        for (const { node } of batch) enter({ holders }, node);
      }
    };
    return { holders, unread: new Set(), reading: readAll() };
  }
}
