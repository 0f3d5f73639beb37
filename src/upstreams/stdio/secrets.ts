/** Finds the values in a command's definition that may be secrets. */
import { unescape } from "node:querystring";
import type { Command } from "../../platform/config.ts";
import { isObject } from "../../platform/json.ts";
import { isSecretName, listUrlSecrets } from "../../platform/secrets/url-secrets.ts";
import type { Credential } from "../upstream.ts";

type NamedValue = [name: string, value: string];

const URL_PATTERN = /\w+:\/\/\S+/;
const ASSIGNMENT = /^([\w-]+)(?:=|: *)(.*)$/s;

function listSecretsInUrl(url: string): NamedValue[] {
  const password = URL.parse(url)?.password;
  const secrets = listUrlSecrets(url).map(({ value }) => value);
  return [...secrets, ...password ? [unescape(password)] : []].map((value) => ["key", value]);
}

/** The value of an option such as `--api-key`, and the secrets of a URL. */
function listArgumentSecrets({ run }: Command): NamedValue[] {
  return run.flatMap((argument, index): NamedValue[] => {
    const url = URL_PATTERN.exec(argument)?.[0];
    if (url) return listSecretsInUrl(url);
    const [, name, value] = ASSIGNMENT.exec(argument) ?? [];
    if (name && isSecretName(name)) return [["key", value]];
    const isOptionValue = /^-[\w-]+$/.test(run[index - 1] ?? "") && !argument.startsWith("-");
    return isOptionValue && isSecretName(run[index - 1]) ? [["key", argument]] : [];
  });
}

function parseJsonObject(text: string): object | undefined {
  try {
    return [JSON.parse(text)].find(isObject);
  } catch {
    return undefined;
  }
}

/** Results repeat paths and base URLs, so those are left out. Other values are split into parts. */
function listVariableSecrets([name, value]: [string, unknown]): NamedValue[] {
  const members = typeof value === "string" ? parseJsonObject(value) : value;
  if (isObject(members)) return Object.entries(members).flatMap(listVariableSecrets);
  if (typeof value !== "string") return [];
  if (!isSecretName(name)) {
    if (/^~?\//.test(value)) return [];
    if (/^\w+:\/\//.test(value)) return listSecretsInUrl(value);
  }
  return value.split(/\r?\n/).map((line) => [name, line]);
}

/** Any `env` value counts, since client files keep API keys there under every kind of name. */
export function mayHoldSecret(command: Command): boolean {
  return Object.keys(command.env).length > 0 || listArgumentSecrets(command).length > 0;
}

/** `credential` with the command's values, which redaction then treats like additional headers. */
export function addCommandSecrets(
  command: Command,
  credential: Credential | undefined,
): Credential | undefined {
  const values = Object.entries(command.env).flatMap(listVariableSecrets)
    .concat(listArgumentSecrets(command));
  if (values.length === 0) return credential;
  // The index keeps equal names apart.
  const others = values.map(([name, value], index) => [`${index}_${name}`, value]);
  return { ...credential, others: Object.fromEntries(others) };
}
