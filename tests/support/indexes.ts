import { SYSTEM_PRINCIPAL } from "../../src/access/principal.ts";
import { Reader } from "../../src/content/reader.ts";
import { PRODUCTS } from "./content.ts";

export function editProducts({ currant }, work) {
  return currant.content.edit(SYSTEM_PRINCIPAL, PRODUCTS, work);
}

/** A copy of `reader` that has `overrides`, such as other `indexes` or another `scanner`. */
export function copyReader(reader, overrides) {
  const { db, scanner, space, rights, types, indexes } = { ...reader, ...overrides };
  return new Reader(db, scanner, space, rights, types, indexes);
}

/** `db`, with the text, parameters and rows of each query appended to `statements`. */
export function recordStatements(db, statements) {
  async function all(text, params) {
    const rows = await db.all(text, params);
    statements.push({ text, params, rows });
    return rows;
  }
  return { dialect: db.dialect, all, get: async (text, params) => (await all(text, params))[0] };
}
