import type { z } from "zod";
import type { Accounts } from "../access/accounts.ts";
import { invalid, quote } from "../platform/errors.ts";
import { pacer } from "../platform/pace.ts";
import { signalConnection } from "../store/tables/connection-records.ts";
import {
  deleteUserAccounts,
  listAccountOwners,
  listOwnerConnections,
} from "../store/tables/personal-accounts.ts";
import type { UserRef } from "../store/tables/sign-in.ts";
import type { Store } from "../store/engine/store.ts";
import type { StaticCredentials } from "./credentials.ts";
import { secretOwner } from "./definition.ts";
import type { ConnectionDirectory } from "./directory.ts";
import { bindConnectionToUser, type PersonalConnection } from "./user-connection.ts";
import type { OAuthClients } from "./oauth/clients.ts";
import type { accountReply } from "./replies.ts";

export interface PersonalAccountParts {
  store: Store;
  accounts: Accounts;
  directory: ConnectionDirectory;
  credentials: StaticCredentials;
  grants: OAuthClients;
}

export type AccountView = z.output<typeof accountReply>;

/** Lists and disconnects the accounts that people have connected for themselves. */
export class PersonalAccounts {
  constructor(private readonly parts: PersonalAccountParts) {}

  /** Throws unless the connection takes people's own accounts. */
  async require(user: UserRef, slug: string): Promise<PersonalConnection> {
    const connection = await this.parts.directory.require(user.repo, slug);
    if (connection.identity === "user") return bindConnectionToUser(connection, user);
    throw invalid(`The connection ${quote(slug)} does not take people's own accounts.`);
  }

  async view(connection: PersonalConnection): Promise<AccountView> {
    const { slug, title, auth_kind } = connection;
    const { credentials, grants } = this.parts;
    const { state } = await (auth_kind === "oauth" ? grants : credentials).status(connection);
    return { slug, title, auth_kind, state };
  }

  /** Those that `user` can connect, and any other that still keeps an account of theirs. */
  async of(user: UserRef): Promise<AccountView[]> {
    const { store, directory } = this.parts;
    const knowing = await listOwnerConnections(store.reader, user);
    const views: AccountView[] = [];
    for (const one of await directory.list(user.repo)) {
      if (one.invalid || !(knowing.has(one.id) || (one.enabled && one.identity === "user"))) {
        continue;
      }
      views.push(await this.view(bindConnectionToUser(one, user)));
    }
    return views;
  }

  /** Who has connected an account, by user id. */
  async connected(
    repo: string,
    slug: string,
  ): Promise<{ user: string; state: AccountView["state"] }[]> {
    const { store, directory, accounts } = this.parts;
    const connection = await directory.require(repo, slug);
    const holders = await listAccountOwners(store.reader, connection.id);
    const people = [];
    const pace = pacer();
    for (const { id: nodeId, name: id } of await accounts.nodes(repo)) {
      if (!holders.has(nodeId)) continue;
      const { state } = await this.view(bindConnectionToUser(connection, { repo, id, nodeId }));
      if (state !== "none") people.push({ user: id, state });
      await pace();
    }
    return people;
  }

  disconnect(user: UserRef, slug: string): Promise<void> {
    const { store, directory } = this.parts;
    return store.writeIn(user.repo, async (transaction) => {
      const connection = await directory.readConnection(transaction.db, user.repo, slug);
      const keys = { id: connection.id, owner: secretOwner(connection) };
      await deleteUserAccounts(transaction.db, user, keys);
      await signalConnection(transaction, bindConnectionToUser(connection, user));
    });
  }
}
