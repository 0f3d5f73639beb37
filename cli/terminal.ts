/** Characters that move the cursor, start an escape or reorder the text. */
const STEERING = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Someone else's text, as one line that cannot steer a terminal. */
export function inert(text: string): string {
  return text.replace(STEERING, " ");
}

/** Aligns rows in columns. Every cell is made inert. */
export function table(rows: string[][], indent = ""): string {
  const lines = rows.map((row) => row.map(inert));
  const widths = lines[0].map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column].length), 0)
  );
  const align = (line: string[]): string =>
    line.map((cell, column) => cell.padEnd(widths[column])).join("  ").trimEnd();
  return lines.map((line) => indent + align(line)).join("\n");
}

/** JSON that cannot steer a terminal. `JSON.stringify` escapes only some of what could. */
export function inertJson(value: unknown): string {
  const escape = (character: string): string =>
    character === "\n" ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(STEERING, escape);
}
