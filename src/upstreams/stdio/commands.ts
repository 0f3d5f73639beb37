/** The rules for the operator's `[commands]`: which exist, and what a connection may add to one. */
import type { Command } from "../../platform/config.ts";
import { quote } from "../../platform/errors.ts";
import { didYouMean } from "../../platform/suggest.ts";

export type Commands = Readonly<Record<string, Command>>;

/**
 * An allow list, because every runtime has its own variables that load code (`NODE_OPTIONS`,
 * `LD_PRELOAD`, `PYTHONPATH`). The last word must be whole, which excludes `GIT_ASKPASS`.
 */
const CREDENTIAL_NAME =
  /(^|_)((api|access|auth)?(key|token)|secret|pass(word|wd|phrase)?|pat|jwt|credential)(_\d+)?$/i;

export function findCommand(commands: Commands, name: string | undefined): Command | undefined {
  return name !== undefined && Object.hasOwn(commands, name) ? commands[name] : undefined;
}

export function describeUnknownCommand(commands: Commands, name: string): string {
  return `The configuration defines no command ${quote(name)}.` +
    (didYouMean(name, Object.keys(commands)) ||
      ` The operator must add [commands.${name}] to it, and restart Currant.`);
}

/** Returns why a connection's credential may not be put in the variable `envName`, if it may not. */
export function findEnvNameError(command: Command, envName: string): string | undefined {
  if (command.credential_env.includes(envName) || CREDENTIAL_NAME.test(envName)) return undefined;
  return `${quote(envName)} could change what the command runs. Use a name that ends in TOKEN, ` +
    "KEY, SECRET or PASSWORD, or have the operator list it in the command's `credential_env`.";
}
