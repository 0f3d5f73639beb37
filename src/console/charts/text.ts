/** Every system has a font with Helvetica's widths, so text can be measured with no browser. */
export const FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif";

export const TITLE = { size: 14, leading: 18 };
export const SMALL = { size: 12, leading: 14 };

/** In ems, rounded up. */
const WIDTHS: [RegExp, number][] = [
  [/[ijl]/, 0.23],
  [/[ft ,.:]/, 0.28],
  [/r/, 0.34],
  [/[cksvxyz]/, 0.5],
  [/[mw]/, 0.84],
  [/[a-z\d]/, 0.56],
];
const BOLD = 1.14;

export function widthOf(text: string, font: typeof SMALL): number {
  const ems = [...text].reduce(
    (sum, letter) => sum + (WIDTHS.find(([letters]) => letters.test(letter))?.[1] ?? 1),
    0,
  );
  return Math.ceil(ems * font.size * (font === TITLE ? BOLD : 1));
}

/** Breaks small text between words, into lines no wider than `width`. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(/(?<!→|\bif) /)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && widthOf(longer, SMALL) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}
