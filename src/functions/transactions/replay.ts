/** Executes a transaction's log inside one ordinary write. No function's code runs meanwhile. */
import { type Principal, requireWritable } from "../../access/principal.ts";
import { loadLayout, spaceIn } from "../../content/branch-layout.ts";
import type { BranchTransaction, Content } from "../../content/content.ts";
import { Editor } from "../../content/editor.ts";
import { writeNodes } from "../../content/node-writes.ts";
import { claimsOf, reclaimUniqueValues } from "../../content/uniqueness.ts";
import { invalid } from "../../platform/errors.ts";
import { pacer } from "../../platform/pace.ts";
import type { Transaction } from "../../store/engine/store.ts";
import { findNodeByPath, type Node, type StoredNode } from "../../store/nodes/nodes.ts";
import { type BranchRef, SYSTEM } from "../../store/nodes/workspaces.ts";
import type { LogEntry } from "./log.ts";
import { captureOutcome, hashOutcome, type Outcome, type ReadOperation } from "./operation.ts";

/** Other writes wait for a replay, so it fails after this long. */
const MAX_REPLAY_MS = 5000;
/** Bounds the memory of a log. The updates of a larger node are replayed one by one. */
const MAX_RETAINED_NODE_SIZE = 16 * 1024;

export interface ReplayContext {
  content: Content;
  principal: Principal;
  ref: BranchRef;
  /** Aborts when the function's call ends. */
  signal: AbortSignal;
}

class Rollback<T> extends Error {
  constructor(readonly result: T) {
    super();
  }
}

export function readCommitted(
  { content, principal, ref }: ReplayContext,
  { workspace, read }: ReadOperation,
): Promise<Outcome> {
  return captureOutcome(async () => read(await content.read(principal, { ...ref, workspace })));
}

class Replay {
  readonly #deadline = performance.now() + MAX_REPLAY_MS;
  readonly #pace = pacer();

  constructor(private readonly context: ReplayContext, readonly branch: BranchTransaction) {}

  /** Executes the operation of `entry`. A failure may leave partial changes. */
  async execute(entry: LogEntry): Promise<Outcome> {
    await this.#checkDeadline();
    if (entry.isSlowRead && "read" in entry.operation) {
      // SQLite's writer would block the event loop. With no other write in this commit, it sees
      // the same nodes as the scanner.
      this.branch.transaction.requireOwnCommit();
      return readCommitted(this.context, entry.operation);
    }
    return captureOutcome(async () => {
      const value = await this.#invoke(entry, this.branch.transaction);
      // A changed node type is checked against the existing nodes here.
      await this.branch.layout();
      return value;
    });
  }

  /** Executes a write under a savepoint, and then undoes it. */
  async executeAndUndo(entry: LogEntry): Promise<Outcome> {
    await this.#checkDeadline();
    const { transaction } = this.branch;
    const { db } = transaction;
    const { types } = await this.branch.layout();
    return db.runAndUndo(() =>
      captureOutcome(async () => {
        await this.#invoke(entry, { ...transaction, record: () => Promise.resolve() });
        if (entry.operation.workspace !== SYSTEM) return;
        await reclaimUniqueValues(db, types, await loadLayout(db, this.context.ref));
      })
    );
  }

  /** Gives a node the content of `updatedNode`, which replaces a replay of each of its updates. */
  async restoreContent(updatedNode: StoredNode): Promise<void> {
    await this.#checkDeadline();
    const { transaction } = this.branch;
    const layout = await this.branch.layout();
    const space = spaceIn(layout, updatedNode.workspace);
    const before = await findNodeByPath(transaction.db, space, updatedNode.path);
    if (!before) return;
    const { principal } = this.context;
    const { key, parentId, position } = before;
    const after = { ...updatedNode, key, parentId, position };
    const write = { before, after, updatesContent: true };
    await captureOutcome(() =>
      writeNodes({ transaction, principal, space, types: layout.types }, [write])
    );
  }

  /** Sets the fields of `entry` that describe `result`, which its write has just returned. */
  async describeWrite(entry: LogEntry, result: Partial<Node>): Promise<void> {
    const { operation } = entry;
    const layout = await this.branch.layout();
    const space = spaceIn(layout, operation.workspace);
    const isUpdate = "write" in operation && operation.isUpdate && space.workspace !== SYSTEM;
    const node = isUpdate && await findNodeByPath(this.branch.transaction.db, space, result.path!);
    if (node && JSON.stringify(node.properties).length <= MAX_RETAINED_NODE_SIZE) {
      entry.updatedNode = node;
    }
    const { node_type = "", properties = {} } = result;
    entry.uniqueValues = claimsOf(layout.types, { node_type, properties })
      .map(({ rule, value }) => `${space.id} ${rule} ${value}`);
  }

  async #invoke({ operation, stamp }: LogEntry, transaction: Transaction): Promise<unknown> {
    const { content, principal } = this.context;
    if ("write" in operation) requireWritable(principal);
    const layout = await this.branch.layout();
    const space = spaceIn(layout, operation.workspace);
    const editor = new Editor(transaction, principal, layout, space, content.rules, { stamp });
    return "write" in operation ? operation.write(editor) : operation.read(editor.reader);
  }

  async #checkDeadline(): Promise<void> {
    await this.#pace();
    this.context.signal.throwIfAborted();
    if (performance.now() <= this.#deadline) return;
    throw invalid(
      `The calls of the transaction take over ${MAX_REPLAY_MS} ms in the store. ` +
        "Split it into smaller transactions, or narrow its queries.",
    );
  }
}

/** `work` commits by returning, and returns a result with no commit by throwing a `Rollback`. */
async function runReplay<T>(
  context: ReplayContext,
  work: (replay: Replay) => Promise<T>,
): Promise<T> {
  const { content, principal, ref } = context;
  try {
    // A read-only credential's reads are validated here too. `Replay` refuses its writes.
    return await content.transact(
      { ...principal, readOnly: false },
      ref,
      (branch) => work(new Replay(context, branch)),
    );
  } catch (error) {
    if (error instanceof Rollback) return error.result;
    throw error;
  }
}

/**
 * The outcome of `entry` after `writes`, with everything rolled back. Unless `isExact`, an update
 * among `writes` is restored from its `updatedNode`.
 */
export function previewEntry(
  context: ReplayContext,
  writes: LogEntry[],
  entry: LogEntry,
  isExact: boolean,
): Promise<Outcome> {
  return runReplay<Outcome>(context, async (replay) => {
    entry.updatedNode = undefined;
    // If one of these now fails, validation finds the conflict.
    for (const write of writes) {
      if (write.updatedNode && !isExact) await replay.restoreContent(write.updatedNode);
      else await replay.execute(write);
    }
    const outcome = await replay.execute(entry);
    if ("write" in entry.operation && !outcome.error) {
      await replay.describeWrite(entry, outcome.value as Partial<Node>);
    }
    throw new Rollback(outcome);
  });
}

/**
 * Executes `log` in order, and returns the index of the first entry whose outcome is not the one
 * that the function observed. If there is none, the function could have run alone at this moment:
 * the writes then commit if there is a `beforeCommit`.
 */
export function validateLog(
  context: ReplayContext,
  log: LogEntry[],
  beforeCommit?: (transaction: Transaction) => Promise<void>,
): Promise<number | undefined> {
  return runReplay<number | undefined>(context, async (replay) => {
    for (const [index, entry] of log.entries()) {
      const isFailedWrite = "write" in entry.operation && !entry.isPendingWrite;
      const outcome = await (isFailedWrite ? replay.executeAndUndo(entry) : replay.execute(entry));
      if (hashOutcome(outcome) !== entry.outcomeHash) throw new Rollback(index);
    }
    if (!beforeCommit) throw new Rollback(undefined);
    await beforeCommit(replay.branch.transaction);
    context.signal.throwIfAborted();
    return undefined;
  });
}
