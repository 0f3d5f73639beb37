export interface Flag {
  /** What the help calls the flag's value. A flag without one is a switch. */
  value?: string;
  /** Whether it may be given several times. Its value is then a list. */
  multiple?: true;
  help: string;
}

export type Flags = Record<string, Flag>;

export type FlagValues<F extends Flags> = {
  [Name in keyof F]?: F[Name] extends { multiple: true } ? string[]
    : F[Name] extends { value: string } ? string
    : boolean;
};

export interface Syntax<F extends Flags> {
  /**
   * The arguments, as the help shows them and as they are counted: `NAME` is required, `[NAME]`
   * optional, `[NAME…]` repeatable, and ` | ` separates alternatives. Default: none.
   */
  usage?: string;
  flags: F;
}

export interface Command<F extends Flags = Flags> extends Syntax<F> {
  /** Returns the exit code, by default 0. A `CurrantError` is printed as its message, and gives 1. */
  run(args: string[], flags: FlagValues<F>): void | Promise<number | void>;
}

/** The command line itself is wrong. It exits with 2. */
export class UsageError extends Error {}

/** Gives `run` the types of the command's own flags. */
export function defineCommand<F extends Flags>(command: Command<F>): Command<F> {
  return command;
}
