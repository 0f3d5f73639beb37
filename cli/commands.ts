import type { Command } from "./command.ts";

/** A command's module, or a group of sub-commands. */
export type Entry = [summary: string, content: (() => Promise<{ default: Command }>) | Commands];
export type Commands = ReadonlyMap<string, Entry>;

const CONNECTIONS: Commands = new Map<string, Entry>([
  ["list", ["List connections and their health", () => import("./commands/connections/list.ts")]],
  ["add", ["Connect to a remote server", () => import("./commands/connections/add.ts")]],
  ["import", ["Add those in a client's file", () => import("./commands/connections/import.ts")]],
  ["test", ["Try a handshake and a listing", () => import("./commands/connections/test.ts")]],
  ["login", ["Authorize, or set a credential", () => import("./commands/connections/login.ts")]],
  ["tools", ["List tools, or switch them", () => import("./commands/connections/tools.ts")]],
  ["changes", ["Show how its tools changed", () => import("./commands/connections/changes.ts")]],
  ["approve", ["Approve a held definition", () => import("./commands/connections/approve.ts")]],
  ["accounts", ["List who has connected", () => import("./commands/connections/accounts.ts")]],
  ["refresh", ["Discover the tools again", () => import("./commands/connections/refresh.ts")]],
  ["remove", ["Remove a connection", () => import("./commands/connections/remove.ts")]],
]);

const USERS: Commands = new Map<string, Entry>([
  ["add", ["Add a user who can sign in", () => import("./commands/users/add.ts")]],
  ["password", ["Set a user's password", () => import("./commands/users/password.ts")]],
  ["list", ["List users", () => import("./commands/users/list.ts")]],
]);

const KEY: Commands = new Map<string, Entry>([
  ["rotate", ["Seal every secret under a new key", () => import("./commands/key/rotate.ts")]],
]);

/** Every command. Only the one that is run is loaded. */
export const COMMANDS: Commands = new Map<string, Entry>([
  ["serve", ["Install packages and serve them", () => import("./commands/serve.ts")]],
  ["init", ["Write a small working package", () => import("./commands/init.ts")]],
  ["validate", ["List every fault in a package", () => import("./commands/validate.ts")]],
  ["pack", ["Validate a package and write its .rap", () => import("./commands/pack.ts")]],
  ["install", ["Install a package on a running server", () => import("./commands/install.ts")]],
  ["export", ["Save a branch as a package", () => import("./commands/export.ts")]],
  ["backup", ["Save the whole store in a file", () => import("./commands/backup.ts")]],
  ["restore", ["Fill an empty store from a backup", () => import("./commands/restore.ts")]],
  ["key", ["Manage the master key", KEY]],
  ["connections", ["Manage connections to remote MCP servers", CONNECTIONS]],
  ["audit", ["List who did what", () => import("./commands/audit.ts")]],
  ["machines", ["Draw the actors' state charts", () => import("./commands/machines.ts")]],
  ["users", ["Manage the people who sign in", USERS]],
  ["token", ["Make an API key, or a new admin token", () => import("./commands/token.ts")]],
]);
