import { html } from "hono/html";

export type Attributes = Record<string, string | number | undefined>;

/** Part of a picture as data. The console is given these, as its policy lets it parse no markup. */
export interface Element {
  name: string;
  attributes: Attributes;
  children: (Element | string)[];
}

export const tidy = (value: number): number => Math.round(value * 10) / 10;

export function tag(
  name: string,
  given: Attributes,
  ...children: (Element | string | false)[]
): Element {
  const attributes = Object.entries(given).filter(([, value]) => value !== undefined)
    .map(([key, value]) => [key, typeof value === "number" ? tidy(value) : value]);
  return {
    name,
    attributes: Object.fromEntries(attributes),
    children: children.filter((child) => child !== false),
  };
}

export function markupOf(element: Element | string): string {
  if (typeof element === "string") return String(html`${element}`);
  const { name, attributes, children } = element;
  const written = Object.entries(attributes)
    .map(([key, value]) => ` ${key}="${markupOf(String(value))}"`);
  const separator = name === "svg" ? "\n" : "";
  return `<${name}${written.join("")}>${children.map(markupOf).join(separator)}</${name}>`;
}
