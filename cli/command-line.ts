import { parseArgs } from "node:util";
import { CurrantError, quote } from "../src/platform/errors.ts";
import { didYouMean } from "../src/platform/suggest.ts";
import { type Flags, type FlagValues, type Syntax, UsageError } from "./command.ts";

export function asksForHelp(words: string[]): boolean {
  return words.includes("--help") || words.includes("-h");
}

/** The least and the most positional arguments that `usage` allows. */
function getArity(usage = ""): [min: number, max: number] {
  const count = (pattern: RegExp): number[] =>
    usage.split(" | ").map((form) => form.match(pattern)?.length ?? 0);
  const max = usage.includes("…") ? Infinity : Math.max(...count(/[A-Z]+/g));
  return [Math.min(...count(/(?<!\[)\b[A-Z]+/g)), max];
}

export function parseWords<F extends Flags>(
  command: Syntax<F>,
  words: string[],
): [string[], FlagValues<F>] {
  const flags = new Map(Object.entries(command.flags));
  const { values, positionals, tokens } = parseArgs({
    args: words,
    options: Object.fromEntries(
      flags.entries().map((
        [name, { value, multiple = false }],
      ) => [name, { type: value ? "string" : "boolean", multiple }]),
    ),
    // Strict parsing would refuse the same things, but with no suggestion.
    strict: false,
    tokens: true,
  });
  const seen = new Set<string>();
  for (const token of tokens) {
    if (token.kind !== "option") continue;
    const { name, rawName, value, inlineValue } = token;
    const flag = flags.get(name);
    if (!flag) {
      const known = [...flags.keys(), "help"].map((name) => `--${name}`);
      throw new UsageError(`Unknown flag ${quote(rawName)}.${didYouMean(rawName, known)}`);
    }
    if (flag.value && (!value || (!inlineValue && value.startsWith("--")))) {
      throw new UsageError(`${rawName} needs a value: ${rawName} ${flag.value}`);
    }
    // Otherwise the last one would win, and `--deny a --deny b` would leave `a` exposed.
    if (flag.value && !flag.multiple && seen.has(name)) {
      throw new UsageError(`${rawName} is given twice.`);
    }
    seen.add(name);
    if (!flag.value && inlineValue) throw new UsageError(`${rawName} takes no value.`);
  }
  const [min, max] = getArity(command.usage);
  if (positionals.length < min) throw new UsageError(`Expected ${command.usage}.`);
  if (positionals.length > max) {
    throw new UsageError(`Unexpected argument ${quote(positionals[max])}.`);
  }
  return [positionals, values as FlagValues<F>];
}

/** Prints why the command `name` failed, and returns its exit code. A bug is thrown on. */
export function reportFailure(name: string, error: unknown): number {
  if (error instanceof UsageError) {
    console.error(`${error.message}\nSee: ${name} --help`);
    return 2;
  }
  if (!(error instanceof CurrantError)) throw error;
  console.error(error.message);
  return 1;
}
