/** Writes a stdio entry as the `[commands.NAME]` table for the operator to add, without secrets. */
import { stringify } from "smol-toml";
import { commandSchema } from "../../platform/config.ts";
import { quote } from "../../platform/errors.ts";
import {
  isSecretName,
  listUrlSecrets,
  REDACTED,
  redactUrl,
} from "../../platform/secrets/url-secrets.ts";
import { parse } from "../../platform/validation/schema.ts";
import { findEnvNameError } from "../../upstreams/stdio/commands.ts";
import type { CommandEndpoint } from "./entry.ts";
import { type Placeholders, replacePlaceholders } from "./placeholders.ts";

/** The only placeholders that are filled. Any other may stand for a secret. */
const PATH_PLACEHOLDER = /^(workspaceFolder(Basename)?|userHome|HOME|PWD|pathSeparator|\/)$/;

/** An allow list, because a secret in `env` can have any name and any form. */
const PUBLIC_ENV_VALUE =
  /^(|true|false|yes|no|on|off|\d{1,5}|debug|info|warn(ing)?|error|production|development|\.{0,2}\/.*)$/i;
const URL_VALUE = /^[a-z][\w+]*:\/\/[^\s;]*$/i;

export interface CommandTable {
  toml: string;
  /** The variable of `env` that is left out, because the connection's credential sets it. */
  credentialVariable?: string;
  notes: string[];
}

function removePlaceholders(text: string): string {
  return replacePlaceholders(text, () => "");
}

/** JSON, a script, connection string or header that names a secret, or a random-looking word. */
function mayBeSecret(text: string): boolean {
  const assignments = text.matchAll(
    /(?<![\w-])(?=([\w-]+))(?:-[\w-]+ +|[\w-]+ *[=:] *)(?!bearer\s*$)(?=\S)/gi,
  );
  const isPathOrPackage = /^[@/.]|^[\w.-]+\/[a-z][^A-Z]*$/.test(text);
  return /^\s*\{|\b(bearer|basic) \S|:\/\/\S*[@?]/i.test(text) ||
    assignments.some(([, name]) => isSecretName(name)) ||
    (!isPathOrPackage && listUrlSecrets(`?=${encodeURIComponent(text.toWellFormed())}`).length > 0);
}

/** `name` is that of the option or variable that has `value`, if there is one. */
function redactValue(name: string, value: string): string {
  const literal = removePlaceholders(value);
  if (literal === "") return value;
  if (isSecretName(name)) return REDACTED;
  if (!URL_VALUE.test(value)) return mayBeSecret(literal) ? REDACTED : value;
  return redactUrl(
    value.replace(/(?<=\/\/).*@/, (userInfo) => userInfo.replace(/^([^:]*:)?.*/, `$1${REDACTED}@`)),
  );
}

function redactArguments(args: string[]): string[] {
  return args.map((word, index) => {
    const [, name, value] = /^([\w-]+)=(.*)$/s.exec(word) ?? [];
    if (name && !/[;&]/.test(value)) return `${name}=${redactValue(name, value)}`;
    const isOptionValue = args[index - 1]?.startsWith("-") && !word.startsWith("-");
    return redactValue(isOptionValue ? args[index - 1] : "", word);
  });
}

function redactEnvValue(name: string, value: string): string {
  const isPublic = URL_VALUE.test(value) || PUBLIC_ENV_VALUE.test(removePlaceholders(value));
  return isPublic ? redactValue(name, value) : REDACTED;
}

export function formatCommandTable(
  name: string,
  { run, env, envFile, cwd }: CommandEndpoint,
  placeholders: Placeholders,
): CommandTable {
  const fillPaths = (text: string): string =>
    replacePlaceholders(text, (placeholder, fallback, source) => {
      // A default may be a secret too.
      const reference = fallback === undefined ? source : `\${${placeholder}}`;
      return PATH_PLACEHOLDER.test(placeholder)
        ? placeholders.fill(`\${${placeholder}:-}`) || source
        : reference;
    });
  const command = parse(
    commandSchema,
    { run, env: Object.fromEntries(env), cwd },
    "It is malformed",
  );
  const credentialVariable = env.keys().find((variable) =>
    env.get(variable) && !findEnvNameError(command, variable)
  );
  const variables = [...env].filter(([variable]) => variable !== credentialVariable)
    .map(([variable, value]) => [variable, redactEnvValue(variable, fillPaths(value))]);
  const table = {
    run: [fillPaths(run[0]), ...redactArguments(run.slice(1).map(fillPaths))],
    ...cwd && { cwd: fillPaths(cwd) },
    ...variables.length > 0 && { env: Object.fromEntries(variables) },
  };
  const isIncomplete = [...table.run, table.cwd ?? "", ...variables.map(([, value]) => value)]
    .some((value) => value.includes(REDACTED) || removePlaceholders(value) !== value);
  return {
    toml: stringify({ commands: { [name]: table } }).trim(),
    credentialVariable,
    notes: [
      isIncomplete && `Replace each ${REDACTED} and placeholder in the table with its value.`,
      envFile && "Copy the variables of its envFile into the table's env.",
      credentialVariable && `${quote(credentialVariable)} becomes the connection's credential.`,
    ].filter((note) => typeof note === "string"),
  };
}
