/** Parses a client's file. An error gives a position and never the text, which may be a secret. */
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { parse as parseToml, TomlError } from "smol-toml";
import { type CurrantError, invalid } from "../../platform/errors.ts";
import { pasteHint } from "../../platform/typed-text.ts";

export type Format = "JSON" | "TOML" | "YAML";

/** The API receives no file name, so the format is detected from the first line of content. */
export function detectFormat(text: string): Format {
  const [line = ""] = /^[ \t]*[^\s#].*/m.exec(text) ?? [];
  if (/^\s*(\[+ *[a-z][^,]*\]\s*(#|$)|[\w.-]+ *=)/i.test(line)) return "TOML";
  return /^\s*(---|[\w-]+:)(\s|$)/.test(line) ? "YAML" : "JSON";
}

function createSyntaxError(
  format: Format,
  cause: string,
  { line, column }: { line: number; column: number },
  lineText: string | undefined,
): CurrantError {
  const words = cause.replace(/(?<=[a-z])[A-Z]|_/g, (match) => ` ${match.replace("_", "")}`);
  return invalid(
    `The file is not ${format}: ${words.toLowerCase()} at line ${line}, column ${column}` +
      `${pasteHint(lineText)}.`,
  );
}

function parseJsonTree(text: string): Node {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors.length === 0) {
    if (root) return root;
    throw invalid("The file is empty.");
  }
  const [{ error, offset }] = errors;
  const precedingLines = text.slice(0, offset).split(/\r\n?|\n/);
  const position = { line: precedingLines.length, column: precedingLines.at(-1)!.length + 1 };
  const [remainder] = text.slice(offset).split(/[\r\n]/, 1);
  throw createSyntaxError("JSON", printParseErrorCode(error), position, remainder);
}

function parseTomlValue(text: string): unknown {
  try {
    return parseToml(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const cause = error.message.split("\n")[0].replace(/^Invalid TOML document: /, "");
    throw createSyntaxError("TOML", cause, error, text.split("\n")[error.line - 1]);
  }
}

async function parseYamlValue(text: string): Promise<unknown> {
  const { parseDocument } = await import("yaml");
  // With the core schema, a token such as 0123 or 1e5 would be changed into a number.
  const document = parseDocument(text, {
    schema: "failsafe",
    customTags: ["null", "bool"],
    merge: true,
  });
  const [error] = document.errors;
  if (error) {
    const { line, col: column } = error.linePos![0];
    throw createSyntaxError("YAML", error.code, { line, column }, text.split("\n")[line - 1]);
  }
  try {
    return document.toJS();
  } catch {
    throw invalid("The file has a YAML alias that is undefined or expands too often.");
  }
}

/** Every format gives a JSON syntax tree, which keeps both members of a duplicate key. */
export async function parseSyntaxTree(text: string, format: Format): Promise<Node> {
  if (format === "JSON") return parseJsonTree(text);
  const value = format === "TOML" ? parseTomlValue(text) : await parseYamlValue(text);
  return parseJsonTree(JSON.stringify(value));
}
