/** Compiles a grant into a predicate for the store. An unsupported expression becomes `true`. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { type Comparison, type Field, NODE_COLUMNS } from "../store/engine/dialect.ts";
import { allOf, anyOf, hasNodeType, type Predicate } from "../store/nodes/predicate.ts";
import { type Auth, isOwnField } from "./conditions.ts";
import type { Grant } from "./grants.ts";

type PortableScalar = string | number | boolean;

/** Whether every database compares it just as a condition does. */
function isPortable(value: unknown): value is PortableScalar {
  return typeof value === "string"
    ? value.isWellFormed() && !value.includes("\0")
    : typeof value === "boolean" || Number.isSafeInteger(value);
}

/** The names in `a.b.c`. Empty for any other kind of expression. */
function listMemberNames(ast: ASTNode): string[] {
  if (ast.op === "id") return [ast.args];
  const outer = ast.op === "." ? listMemberNames(ast.args[0]) : [];
  return ast.op === "." && outer.length > 0 ? [...outer, ast.args[1]] : [];
}

function parseField(ast: ASTNode): Field | undefined {
  const [variable, name, ...deeper] = listMemberNames(ast);
  if (variable !== "node" || name === undefined) return undefined;
  if (name === "properties") return deeper.length === 1 ? { keys: deeper } : undefined;
  if (deeper.length > 0) return undefined;
  const column = NODE_COLUMNS.find((own) => own === name);
  return column ? { column } : isOwnField(name) ? undefined : { keys: [name] };
}

/** The value of a literal or of a part of `auth`. Null is a part that this caller lacks. */
function evaluateConstant(
  ast: ASTNode,
  auth: Auth,
): PortableScalar | PortableScalar[] | null | undefined {
  const [variable, name, ...deeper] = listMemberNames(ast);
  let value: unknown;
  if (ast.op === "value") value = typeof ast.args === "bigint" ? Number(ast.args) : ast.args;
  else if (ast.op === "list") value = ast.args.map((item) => evaluateConstant(item, auth));
  else if (variable === "auth" && name !== undefined && deeper.length === 0) {
    if (!Object.hasOwn(auth, name)) return null;
    value = auth[name as keyof Auth];
  }
  return isPortable(value) || Array.isArray(value) && value.every(isPortable) ? value : undefined;
}

function buildEquality(subject: ASTNode, other: ASTNode, auth: Auth): Predicate {
  const [field, value] = [parseField(subject), evaluateConstant(other, auth)];
  if (value === null) return false;
  return field && isPortable(value) ? { field, comparison: { op: "eq", value } } : true;
}

function buildMembership(
  item: ASTNode,
  container: ASTNode,
  form: "in" | "contains",
  auth: Auth,
): Predicate {
  const [member, list] = [evaluateConstant(item, auth), evaluateConstant(container, auth)];
  if (member === null || list === null) return false;
  if (Array.isArray(list)) {
    const field = parseField(item);
    if (field) return { field, comparison: { op: "in", value: list } };
    return !isPortable(member) || list.includes(member);
  }
  const field = parseField(container);
  if (!field || typeof member !== "string") return true;
  // `in` also finds the keys of a map, which no comparison does.
  return form === "in"
    ? { mentions: member }
    : { field, comparison: { op: "contains", value: member } };
}

/** It never looks beneath a negation, so a part that fails to evaluate counts as false. */
function buildConditionPrefilter(ast: ASTNode, auth: Auth): Predicate {
  switch (ast.op) {
    case "&&":
      return allOf(ast.args.map((side) => buildConditionPrefilter(side, auth)));
    case "||":
      return anyOf(ast.args.map((side) => buildConditionPrefilter(side, auth)));
    case "==": {
      const [left, right] = ast.args;
      return allOf([buildEquality(left, right, auth), buildEquality(right, left, auth)]);
    }
    case "in":
      return buildMembership(...ast.args, "in", auth);
    case "rcall": {
      const [method, container, [item]] = ast.args;
      return method !== "contains" || buildMembership(item, container, "contains", auth);
    }
    default: {
      const field = parseField(ast);
      if (field) return { field, comparison: { op: "eq", value: true } };
      return evaluateConstant(ast, auth) !== false;
    }
  }
}

function buildPathPrefilter({ root, permission }: Grant): Predicate {
  if (!isPortable(root)) return true;
  const path = (comparison: Comparison): Predicate => ({ field: { column: "path" }, comparison });
  const wildcardIndex = permission.path.search(/[^/]*[*?]/);
  if (wildcardIndex < 0) return path({ op: "eq", value: root });
  const words = permission.path.slice(wildcardIndex).normalize("NFC").match(/[\p{L}\p{N}]+/gu) ??
    [];
  return allOf([
    root === "/" ||
    allOf([path({ op: "gte", value: root }), path({ op: "lt", value: `${root}0` })]),
    ...words.map((value) => path({ op: "contains", value })),
  ]);
}

/** Accepts a superset of the nodes that `grant` covers, so the caller tests each node again. */
export function buildGrantPrefilter(grant: Grant, auth: Auth): Predicate {
  const types = grant.permission.node_types;
  return allOf([
    !types?.every(isPortable) || hasNodeType(types),
    buildPathPrefilter(grant),
    !grant.condition || buildConditionPrefilter(grant.condition.ast, auth),
  ]);
}

/** A field that a condition compares by equality. */
export interface EqualityField {
  field: Field;
  /** Whether it is compared with the caller's id or email, which few nodes will match. */
  isPersonal: boolean;
}

/** The fields that the prefilter of `condition` can compare by equality, for any caller. */
export function listEqualityFields(condition: ASTNode | undefined): EqualityField[] {
  function parseComparison(subject: ASTNode, other?: ASTNode): EqualityField[] {
    const field = parseField(subject);
    const isPersonal = other !== undefined &&
      ["auth.user_id", "auth.email"].includes(listMemberNames(other).join("."));
    return field ? [{ field, isPersonal }] : [];
  }
  switch (condition?.op) {
    case undefined:
      return [];
    case "&&":
    case "||":
      return condition.args.flatMap(listEqualityFields);
    case "==": {
      const [left, right] = condition.args;
      return [...parseComparison(left, right), ...parseComparison(right, left)];
    }
    case "in":
      return parseComparison(condition.args[0]);
    case "rcall":
      return condition.args[0] === "contains" ? parseComparison(condition.args[2][0]) : [];
    default:
      return parseComparison(condition!);
  }
}
