import type { Accounts } from "../access/accounts.ts";
import { getUserId, USER_TYPE } from "../access/definitions.ts";
import { getEmailKey } from "../access/email-index.ts";
import { isAdmin } from "../access/principal.ts";
import type { Write, WriteRules } from "../content/write-rules.ts";
import { CurrantError, invalid, quote } from "../platform/errors.ts";
import { renameKeyOwner } from "../store/tables/api-keys.ts";
import { ACCESS_CONTROL, MAIN } from "../store/nodes/workspaces.ts";
import type { Node } from "../store/nodes/nodes.ts";
import { deleteUserAccounts } from "../store/tables/personal-accounts.ts";
import {
  isUserIdRetired,
  reinstateUserId,
  retireUserId,
} from "../store/tables/retired-user-ids.ts";
import { signOutUser, type UserRef } from "../store/tables/sign-in.ts";

function toUserRef(repo: string, node: Node | undefined): UserRef | undefined {
  const id = getUserId(node);
  return id === undefined ? undefined : { repo, id, nodeId: node!.id };
}

async function claimUserId(
  { transaction: { db }, principal, options }: Write,
  user: UserRef,
): Promise<void> {
  const inherits = options.inherit && isAdmin(principal, user.repo);
  if (!inherits && await isUserIdRetired(db, user)) {
    throw new CurrantError(
      "USER_ID_RETIRED",
      `The user id ${quote(user.id)} belonged to a user who was deleted or renamed, and a new ` +
        "user with it would own their nodes. Choose another id. To pass the nodes on, an admin " +
        "adds the user with ?inherit=true, or with `currant users add --inherit`.",
    );
  }
  await reinstateUserId(db, user);
}

/** An address that two users share logs neither in. */
async function claimEmail(accounts: Accounts, write: Write, node: Node): Promise<void> {
  const owner = await accounts.emails.claim(write.transaction.db, write.space, node);
  if (!owner) return;
  const message = `The user ${quote(owner.name)} already has that email address.`;
  throw invalid(message, { faults: [{ path: ["email"], message }] });
}

async function applyUserRule(accounts: Accounts, write: Write): Promise<void> {
  const { transaction: { db }, space, before, after } = write;
  if (space.workspace !== ACCESS_CONTROL || space.branch !== MAIN) return;
  const [oldUser, newUser] = [toUserRef(space.repo, before), toUserRef(space.repo, after)];
  const changesId = oldUser?.id !== newUser?.id;
  if (newUser && changesId) await claimUserId(write, newUser);
  if (newUser && (!oldUser || getEmailKey(before!) !== getEmailKey(after!))) {
    await claimEmail(accounts, write, after!);
  }
  if (!before) return;
  const holder = { repo: space.repo, nodeId: before.id };
  if (oldUser && changesId) await retireUserId(db, oldUser);
  if (!newUser) {
    await signOutUser(db, holder, true);
    await deleteUserAccounts(db, holder);
  } else if (changesId || after!.properties.enabled === false) {
    await signOutUser(db, holder, false);
    renameKeyOwner(db, newUser);
  }
}

/** Keeps user ids, email addresses and credentials consistent with every write to a user. */
export function createUserRules(accounts: Accounts): WriteRules {
  return new Map([[USER_TYPE, (write: Write) => applyUserRule(accounts, write)]]);
}
