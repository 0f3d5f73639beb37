import { Buffer } from "node:buffer";
import { invalid, quote } from "../platform/errors.ts";

export const MAX_NAME_LENGTH = 255;
const MAX_PATH_BYTES = 2048;

const PLAIN_PATH = /^(?:\/[\w-][\w.:-]{0,200}){1,10}$/;

/** The name as it is stored, or `VALIDATION_FAILED`. */
export function cleanName(typed: string): string {
  const name = typed.normalize("NFC");
  const fault = name === "" || name === "." || name === ".."
    ? 'it may not be empty, "." or ".."'
    : name.length > MAX_NAME_LENGTH
    ? `it may have at most ${MAX_NAME_LENGTH} characters`
    : /[/\p{Cc}\p{Cs}]/u.test(name)
    ? 'it may not contain "/" or a control character'
    : undefined;
  if (fault) throw invalid(`${quote(typed)} is not a valid name: ${fault}.`);
  return name;
}

function checkLength(path: string): string {
  if (path.length * 3 <= MAX_PATH_BYTES || Buffer.byteLength(path) <= MAX_PATH_BYTES) return path;
  throw invalid(`A path may be at most ${MAX_PATH_BYTES} bytes long.`);
}

/** The path as it is stored: one leading slash and no trailing one. The root is "/". */
export function cleanPath(typed: string): string {
  if (PLAIN_PATH.test(typed)) return typed;
  return checkLength(`/${typed.split("/").filter(Boolean).map(cleanName).join("/")}`);
}

/** `cleanPath` without its checks, for a reference that is only compared and may be malformed. */
export function tidyPath(typed: string): string {
  return `/${typed.normalize("NFC").split("/").filter(Boolean).join("/")}`;
}

export function childPath(parent: string, name: string): string {
  return checkLength(parent === "/" ? `/${name}` : `${parent}/${name}`);
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Whether `path` is `root` or lies beneath it. */
export function isWithin(path: string, root: string): boolean {
  return root === "/" || path === root || path.startsWith(`${root}/`);
}
