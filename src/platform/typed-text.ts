/** For the files that people write by hand, whatever their format. */
import { invalid } from "./errors.ts";

/** The text without a byte-order mark, and with `\n` at the ends of lines. */
export function typedText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw invalid("This file is not UTF-8. Save it again with that encoding.");
  }
}

/** A parser names the symptom. This adds the cause, where pasting has left one on the line. */
export function pasteHint(line = ""): string {
  if (line.trimStart().startsWith("```")) return " (the line is a Markdown fence: remove it)";
  if (line.includes("\u00a0")) return " (the line holds a no-break space: use a plain one)";
  return /[“”]/.test(line) ? " (the line holds curly quotes: use straight ones)" : "";
}
