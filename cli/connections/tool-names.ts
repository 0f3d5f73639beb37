import { quote } from "../../src/platform/errors.ts";
import { UsageError } from "../command.ts";

/** The names in a flag's value. It must have one, since an empty `allow` allows every tool. */
export function namesIn(list: string | undefined): string[] {
  if (list === undefined) return [];
  const names = list.split(",").map((name) => name.trim()).filter(Boolean);
  if (names.length === 0) throw new UsageError(`${quote(list)} names no tool.`);
  return names;
}
