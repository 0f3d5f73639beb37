import { type ASTNode, Environment } from "@marcbachmann/cel-js";
import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { NODE_COLUMNS } from "../store/engine/dialect.ts";
import { createPropertyReader } from "../store/nodes/node-view.ts";
import type { Node } from "../store/nodes/nodes.ts";

/**
 * What a condition sees as `auth`. A missing id or email is left out, not null: otherwise
 * `node.owner == auth.user_id` would give every ownerless node to anonymous callers.
 */
export interface Auth {
  user_id?: string;
  email?: string;
  roles: string[];
  groups: string[];
  is_anonymous: boolean;
}

export const AUTH_FIELDS: readonly string[] = [
  "user_id",
  "email",
  "roles",
  "groups",
  "is_anonymous",
] satisfies (keyof Auth)[];

export interface Condition {
  ast: ASTNode;
  holds(auth: Auth, node: Node): boolean;
}

const OWN_FIELDS = [...NODE_COLUMNS, "workspace", "properties", "has_children"] as const;

export function isOwnField(name: string): boolean {
  return OWN_FIELDS.some((field) => field === name);
}

const MAX_RETAINED_LENGTH = 1024;

const patterns = new LRUCache<string, RE2JS>({
  max: 200,
  memoMethod: (pattern) => RE2JS.compile(pattern),
});

const environment = new Environment({ homogeneousAggregateLiterals: false })
  .registerVariable("auth", "map")
  .registerVariable("node", "map")
  .registerFunction("list.contains(dyn): bool", (list: unknown[], item: unknown) => {
    return list.includes(typeof item === "bigint" ? Number(item) : item);
  })
  .registerFunction("string.matchesRe2(string): bool", (text: string, pattern: string) => {
    return patterns.memo(pattern).matcher(text).find();
  });

// Stored numbers are doubles and a literal such as 2 is an int, which CEL would refuse to mix.
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
};
for (const [operator, apply] of Object.entries(ARITHMETIC)) {
  for (const signature of [`double ${operator} int`, `int ${operator} double`]) {
    environment.registerOperator(
      `${signature}: double`,
      (a: number | bigint, b: number | bigint) => apply(Number(a), Number(b)),
    );
  }
}

/** The library's `matches` backtracks, so a crafted property could hang the server. RE2 cannot. */
function withLinearMatching(source: string): string {
  return source.replace(
    /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\bmatches(?=\s*\()/g,
    (_whole, literal?: string) => literal ?? "matchesRe2",
  );
}

/**
 * Lists the members of `variable` that `syntax` reads or tests for, with null for each use of the
 * variable as a whole. `syntax` is an AST node, a list of them, or a leaf such as a method's name.
 */
function collectMembers(syntax: unknown, variable: string): (string | null)[] {
  if (Array.isArray(syntax)) return syntax.flatMap((part) => collectMembers(part, variable));
  if (typeof syntax !== "object" || syntax === null || !("op" in syntax)) return [];
  const ast = syntax as ASTNode;
  const isVariable = (operand: ASTNode): boolean =>
    operand.op === "id" && operand.args === variable;
  if (isVariable(ast)) return [null];
  if (ast.op === "." && isVariable(ast.args[0])) return [ast.args[1]];
  if (ast.op === "[]" || ast.op === "in") {
    const [container, key] = ast.op === "[]" ? ast.args : ast.args.toReversed();
    if (isVariable(container) && key.op === "value") return [String(key.args)];
  }
  return collectMembers(ast.args, variable);
}

/** Undefined if `node` lacks the member. An own field hides a property of the same name. */
function createMemberReader(name: string): (node: Node) => unknown {
  return isOwnField(name) ? (node) => node[name as keyof Node] : createPropertyReader(name);
}

/** A Map, because the library detects a plain object by its `constructor`, a legal property name. */
type Subject = Map<string, unknown>;

/**
 * For a condition that reads only the members `names` of a node. Its result depends on nothing but
 * those and `auth`, so it is not evaluated again for the next node that has the same values.
 */
function createMemberTest(
  names: string[],
  test: (auth: Auth, subject: Subject) => boolean,
): Condition["holds"] {
  const readers = names.map(createMemberReader);
  let previous: { auth: Auth; values: unknown[]; result: boolean } | undefined;
  return (auth, node) => {
    const values = readers.map((read) => read(node));
    if (
      previous?.auth === auth &&
      values.every((value, index) => Object.is(value, previous!.values[index]))
    ) {
      return previous.result;
    }
    const subject: Subject = new Map();
    values.forEach((value, index) => value === undefined || subject.set(names[index], value));
    const result = test(auth, subject);
    previous = values.every(isComparableValue) ? { auth, values, result } : undefined;
    return result;
  };
}

/** An object may change while its identity does not, and a long string is not worth retaining. */
function isComparableValue(value: unknown): boolean {
  return typeof value === "string"
    ? value.length <= MAX_RETAINED_LENGTH
    : typeof value !== "object" || value === null;
}

/** Compiles a CEL condition, or throws. One that fails for some node is false for that node. */
export function compileCondition(source: string): Condition {
  const evaluate = environment.parse(withLinearMatching(source));
  const { error } = evaluate.check();
  if (error) throw error;
  function test(auth: Auth, node: Subject): boolean {
    try {
      return evaluate({ auth, node }) === true;
    } catch {
      return false;
    }
  }
  const { ast } = evaluate;
  const members = [...new Set(collectMembers(ast, "node"))];
  if (members.every((name) => name !== null)) {
    return { ast, holds: createMemberTest(members, test) };
  }
  const ownFields = OWN_FIELDS.filter((field) => source.includes(field) || source.includes("["));
  function holds(auth: Auth, node: Node): boolean {
    const subject: Subject = new Map(Object.entries(node.properties));
    for (const field of ownFields) subject.set(field, node[field]);
    return test(auth, subject);
  }
  return { ast, holds };
}

/** The names of the fields of `auth` that a syntactically valid condition reads or tests for. */
export function listAuthFields(source: string): string[] {
  return collectMembers(environment.parse(source).ast, "auth").filter((name) => name !== null);
}
