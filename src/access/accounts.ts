import { SESSION_SECONDS } from "../platform/config.ts";
import { CurrantError, quote } from "../platform/errors.ts";
import { RateLimit } from "../platform/rate-limit.ts";
import { generateToken, sha256 } from "../platform/secrets/tokens.ts";
import type { Node } from "../store/nodes/nodes.ts";
import { selectAll } from "../store/nodes/scans.ts";
import {
  deleteSession,
  findPasswordHash,
  findSession,
  insertSession,
  putPasswordHash,
  signOutUser,
  type UserRef,
} from "../store/tables/sign-in.ts";
import type { Store } from "../store/engine/store.ts";
import type { Access } from "./access.ts";
import { getUserId, USER_TYPE } from "./definitions.ts";
import { EmailIndex } from "./email-index.ts";
import { hashPassword, verifyPassword } from "./passwords.ts";
import type { Principal } from "./principal.ts";

const FAILURE_WINDOW_MS = 10 * 60 * 1000;

export interface Account extends UserRef {
  principal: Principal;
}

export interface SignedIn extends Account {
  /** In milliseconds since 1970. */
  signedInAt: number;
}

/** Users as people who sign in: their passwords, and their sessions in a browser. */
export class Accounts {
  readonly #failuresByBoth = new RateLimit("failed sign-ins", 10, FAILURE_WINDOW_MS);
  readonly #failuresByName = new RateLimit("failed sign-ins", 100, FAILURE_WINDOW_MS);
  readonly #failuresByAddress = new RateLimit("failed sign-ins", 100, FAILURE_WINDOW_MS);
  readonly emails: EmailIndex;

  constructor(private readonly store: Store, private readonly access: Access) {
    this.emails = new EmailIndex(store);
  }

  /** Undefined also for a user who is disabled or invalid. */
  async find(repo: string, id: string): Promise<Account | undefined> {
    const user = await (await this.access.directory(repo)).user(id.normalize("NFC"));
    return user && { repo, id: user.principal.id, nodeId: user.nodeId, principal: user.principal };
  }

  /** The account that `ref` was made for, unless that user has since been removed or replaced. */
  async current(ref: UserRef | undefined): Promise<Account | undefined> {
    const account = ref && await this.find(ref.repo, ref.id);
    return account?.nodeId === ref?.nodeId ? account : undefined;
  }

  /** The nodes of a repo's users, or of those who have this email address in any letter case. */
  async nodes(repo: string, email?: string): Promise<Node[]> {
    const { space } = await this.access.directory(repo);
    const nodes = email === undefined
      ? await selectAll(this.store.scanner, space, { nodeType: USER_TYPE })
      : await this.emails.find(space, email);
    return nodes.filter((node) => getUserId(node) !== undefined);
  }

  async hasPassword(repo: string, nodeId: string): Promise<boolean> {
    return await findPasswordHash(this.store.reader, { repo, nodeId }) !== undefined;
  }

  /** Also ends the user's sessions and OAuth tokens, which whoever knew the old one may hold. */
  async setPassword(repo: string, id: string, password: string): Promise<void> {
    await this.setPasswordHash(repo, id, await hashPassword(password));
  }

  async setPasswordHash(repo: string, id: string, hash: string): Promise<void> {
    const node = await (await this.access.directory(repo)).findUserNode(id.normalize("NFC"));
    if (!node) throw new CurrantError("NOT_FOUND", `There is no user ${quote(id)}.`);
    const account = { repo, id: node.name, nodeId: node.id };
    await this.store.write(async ({ db, record }) => {
      await putPasswordHash(db, account, hash);
      await signOutUser(db, account, false);
      await record({ kind: "signal", topic: "credentials", repo });
    });
  }

  /**
   * Checks an email address or user id and its password, and returns a session token. Undefined
   * says nothing of which was wrong. Throws `RATE_LIMITED` after too many failures.
   */
  async logIn(
    repo: string,
    login: string,
    password: string,
    address: string,
  ): Promise<string | undefined> {
    const name = `${repo}/${loginName(login).toLowerCase()}`;
    // The name comes last, so that one address cannot use up what its owner has elsewhere.
    const attempts = [
      this.#failuresByAddress.take(address),
      this.#failuresByBoth.take(`${address} ${name}`),
      this.#failuresByName.take(name),
    ];
    const account = await this.named(repo, login);
    const hash = account && await findPasswordHash(this.store.reader, account);
    if (!await verifyPassword(password, hash)) return undefined;
    for (const takeBack of attempts) takeBack();
    return this.openSession(account!, hash);
  }

  /** The user whose id or email address someone typed. */
  async named(repo: string, login: string): Promise<Account | undefined> {
    const name = loginName(login);
    const byEmail = name.includes("@") ? await this.nodes(repo, name) : [];
    return await this.find(repo, name) ?? await this.find(repo, name.toLowerCase()) ??
      (byEmail.length === 1 ? await this.find(repo, byEmail[0].name) : undefined);
  }

  /** With `checkedHash`, gives none if the password was changed while it was being checked. */
  openSession(user: UserRef, checkedHash?: string): Promise<string | undefined> {
    const token = generateToken("cur_session");
    return this.store.write(async ({ db }) => {
      if (checkedHash && checkedHash !== await findPasswordHash(db, user)) return undefined;
      await insertSession(db, sha256(token), user, Date.now() + SESSION_SECONDS * 1000);
      return token;
    });
  }

  /** The account of a session that was opened at most `maxAge` seconds ago. */
  async ofSession(
    token: string | undefined,
    maxAge = SESSION_SECONDS,
  ): Promise<SignedIn | undefined> {
    const session = token && await findSession(this.store.reader, sha256(token));
    if (!session) return undefined;
    const signedInAt = session.expiresAt - SESSION_SECONDS * 1000;
    if (signedInAt + maxAge * 1000 <= Date.now()) return undefined;
    const account = await this.current(session.user);
    return account && { ...account, signedInAt };
  }

  closeSession(token: string): Promise<void> {
    return this.store.write(({ db }) => deleteSession(db, sha256(token)));
  }
}

function loginName(typed: string): string {
  return typed.trim().slice(0, 320).normalize("NFC");
}
