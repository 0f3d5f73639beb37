import { invalid, quote } from "../../platform/errors.ts";
import { isSecretName } from "../../platform/secrets/url-secrets.ts";
import type { Input } from "./client-file.ts";

const PLACEHOLDER = new RegExp(
  [
    // `${VAR}`, `${env:VAR}`, `${VAR:-default}`, `${input:ID}` and `${file:PATH}`
    /\$\{(?:env:)?(?<name>[^${}]+?)(?::-(?<fallback>[^${}]*))?\}/,
    // opencode
    /\{(?:env:|(?=file:))(?<name>[^${}]+)\}/,
    // Continue
    /\$\{\{ *(?:secrets|inputs)\.(?<name>[\w-]+) *\}\}/,
    // Gemini CLI. Anywhere else in a value, a `$` is likelier part of a password or a script.
    /(?<=^|^[A-Z][a-z]+ )\$(?<name>[A-Z_][A-Z\d_]+)(?=\/|$)/,
  ].map(({ source }) => source).join("|"),
  "g",
);

export const INPUT_PREFIX = "input:";
export const FILE_PREFIX = "file:";

/** Returns the value of a placeholder by its name, which keeps an `input:` or `file:` prefix. */
export type GetValue = (name: string) => string | undefined;

/** Calls `replace` with each placeholder's name, its default and its text. */
export function replacePlaceholders(
  text: string,
  replace: (name: string, fallback: string | undefined, source: string) => string,
): string {
  return text.replace(PLACEHOLDER, (source, ...rest) => {
    const { name, fallback } = rest.at(-1);
    return replace(name, fallback, source);
  });
}

/** Fills one entry's placeholders, and records which it has. */
export class Placeholders {
  readonly names = new Set<string>();
  readonly missing = new Set<string>();
  /** The values so far of placeholders that are likely to stand for a secret. */
  readonly secrets: string[] = [];

  constructor(
    private readonly getValue: GetValue,
    private readonly inputs: ReadonlyMap<string, Input>,
  ) {}

  /** `entryEnv` is the environment that the entry gives its command, which has precedence. */
  fill(text: string, entryEnv?: ReadonlyMap<string, string>): string {
    return replacePlaceholders(text, (name, fallback, source) => {
      const template = source.includes("{env:") ? undefined : entryEnv?.get(name);
      const value = template === undefined ? this.#lookUp(name, fallback) : this.fill(template);
      if (value && (isSecretName(name) || this.#findInput(name)?.password)) {
        this.secrets.push(value);
      }
      return value;
    });
  }

  /** Throws `VALIDATION_FAILED` if a placeholder filled so far had no value. */
  requireValues(): void {
    if (this.missing.size === 0) return;
    throw invalid(`There is no value for ${[...this.missing].map(quote).join(", ")}.`);
  }

  #lookUp(name: string, fallback: string | undefined): string {
    this.names.add(name);
    const value = this.getValue(name) || (fallback ?? this.#findInput(name)?.fallback);
    if (value === undefined) this.missing.add(name);
    return value ?? "";
  }

  #findInput(name: string): Input | undefined {
    return name.startsWith(INPUT_PREFIX)
      ? this.inputs.get(name.slice(INPUT_PREFIX.length))
      : undefined;
  }
}
