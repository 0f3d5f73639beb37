import {
  dereference,
  type OutputUnit,
  type Schema,
  type SchemaDraft,
  validate,
} from "@cfworker/json-schema";
import { z } from "zod";
import { CurrantError, invalid, messageOf, quote } from "../platform/errors.ts";
import type { JsonObject } from "../platform/json.ts";
import {
  checkSchema,
  describeIssues,
  type ValidationIssue,
} from "../platform/validation/schema.ts";
import { RequesterQueue } from "../platform/scheduling/requester-queue.ts";
import { Thread } from "../platform/thread.ts";
import { withTimeLimit } from "../platform/time-limit.ts";

/** Gives a message that names the faults, or undefined if the value fits. */
export type SchemaCheck = (value: unknown) => string | undefined | Promise<string | undefined>;

/** The same, with null for a check that was cut off. */
type TimedCheck = (value: unknown, limitMs?: number) => string | undefined | null;

interface SlowCheck {
  /** The schema, as JSON. */
  text: string;
  value: unknown;
}

/** A check that takes longer starts again on `thread`, as do its schema's for `SLOW_FOR_MS`. */
const QUICK_MS = 20;
const SLOW_FOR_MS = 5000;
const CHECK_MS = 250;

const thread = new Thread<SlowCheck, string | undefined>(
  new URL("./schema-thread.ts", import.meta.url),
);
const queue = new RequesterQueue({
  name: "the thread for slow schema checks",
  capacity: 1,
  maxWaitingPerCaller: Infinity,
  timeoutMs: 5000,
});

/** The keywords whose cost can grow faster than the value: by backtracking, pairs or recursion. */
const COSTLY = /"(?:pattern|patternProperties|uniqueItems|\$ref|\$dynamicRef|\$recursiveRef)":/;

const DRAFTS = new Map<string, SchemaDraft>([
  ["json-schema.org/draft/2020-12/schema", "2020-12"],
  ["json-schema.org/draft/2019-09/schema", "2019-09"],
  ["json-schema.org/draft-07/schema", "7"],
]);

const subschema = z.union([z.boolean(), z.looseObject({})], "Expected a schema");
const typeName = z.enum(["array", "boolean", "integer", "null", "number", "object", "string"]);
const pattern = z.string().check((context) => {
  try {
    new RegExp(context.value, "u");
  } catch (error) {
    context.issues.push({ code: "custom", input: context.value, message: messageOf(error) });
  }
});

function each(keywords: string, schema: z.ZodType): Record<string, z.ZodType> {
  return Object.fromEntries(keywords.split(" ").map((keyword) => [keyword, schema]));
}

/** The validator takes a malformed keyword on trust, and would pass or refuse every value. */
const keywordsSchema = z.object({
  type: z.preprocess((type) => [type].flat(), z.array(typeName)),
  required: z.array(z.string()),
  enum: z.array(z.unknown()),
  pattern,
  patternProperties: z.record(pattern, subschema),
  properties: z.record(z.string(), subschema),
  items: z.union([subschema, z.array(subschema)], "Expected a schema"),
  ...each("additionalProperties contains not if then else", subschema),
  ...each("allOf anyOf oneOf prefixItems", z.array(subschema)),
  ...each("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", z.number()),
  ...each("minLength maxLength minItems maxItems minProperties maxProperties", z.int().min(0)),
}).partial();

function pathOf(location: string): string[] {
  return location.split("/").slice(1).map((step) =>
    decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~")
  );
}

function draftOf({ $schema }: JsonObject): SchemaDraft {
  if ($schema === undefined) return "2020-12";
  const draft = DRAFTS.get(String($schema).replace(/^https?:\/\/|#$/g, ""));
  if (draft) return draft;
  throw new Error(`$schema ${quote(String($schema))} is not 2020-12, 2019-09 or draft-07.`);
}

function schemaFaults(lookup: Record<string, Schema | boolean>): ValidationIssue[] {
  return Object.entries(lookup).flatMap(([uri, schema]) => {
    const at = pathOf(new URL(uri).hash);
    if (typeof schema === "boolean" || at.some((step) => step.startsWith("x-"))) return [];
    const faults = checkSchema(keywordsSchema, schema).faults ?? [];
    if (schema.$ref && lookup[schema.__absolute_ref__!] === undefined) {
      faults.push({ path: ["$ref"], message: `${quote(schema.$ref)} is not in this schema.` });
    }
    return faults.map(({ path, message }) => ({ path: [...at, ...path], message }));
  });
}

/** The validator reports each schema on the way down to a fault. Only the last says what it is. */
function valueFaults(errors: OutputUnit[]): ValidationIssue[] {
  return errors
    .filter(({ keywordLocation }, index) =>
      !errors[index + 1]?.keywordLocation.startsWith(`${keywordLocation}/`) &&
      errors[index + 1]?.keyword !== "false"
    )
    .slice(0, 20)
    .map(({ instanceLocation, keyword, error }) => ({
      path: pathOf(instanceLocation).map((step) => step.slice(0, 100)),
      message: keyword === "false" ? "Not allowed." : error.slice(0, 500),
    }));
}

function prepare(text: string): TimedCheck {
  // The validator writes its bookkeeping into the schema, so it gets a copy.
  const copy: Schema = JSON.parse(text);
  let draft: SchemaDraft, lookup: Record<string, Schema | boolean>;
  try {
    [draft, lookup] = [draftOf(copy), dereference(copy)];
    const faults = schemaFaults(lookup);
    if (faults.length > 0) throw new Error(describeIssues(faults));
  } catch (error) {
    throw invalid(`The JSON Schema cannot be used: ${messageOf(error)}`);
  }
  const run = (value: unknown, shortCircuit: boolean): OutputUnit[] =>
    validate(value, copy, { draft, shortCircuit, formatAssertions: false }, lookup).errors;

  return (value, limitMs) => {
    try {
      const first = limitMs ? withTimeLimit(limitMs, () => run(value, true)) : run(value, true);
      if (!first) return null;
      if (first.length === 0) return undefined;
      return describeIssues(valueFaults(withTimeLimit(QUICK_MS, () => run(value, false)) ?? first));
    } catch (error) {
      return `It cannot be checked against the schema: ${messageOf(error)}`;
    }
  };
}

/** What `thread` runs. */
export function checkSlowly({ text, value }: SlowCheck): string | undefined {
  const faults = prepare(text)(value, CHECK_MS);
  return faults === null ? `Checking it against the schema took over ${CHECK_MS} ms.` : faults;
}

/** Throws `VALIDATION_FAILED` for a schema that cannot be used. It never fetches a `$ref`. */
export function compileSchema(schema: JsonObject): SchemaCheck {
  const text = JSON.stringify(schema);
  const timed = prepare(text);
  const limitMs = COSTLY.test(text) ? QUICK_MS : undefined;
  let slowUntil = 0;
  return (value) => {
    const faults = Date.now() < slowUntil ? null : timed(value, limitMs);
    if (faults !== null) return faults;
    if (Date.now() >= slowUntil) slowUntil = Date.now() + SLOW_FOR_MS;
    return queue.run(() => thread.ask({ text, value })).catch((error) => {
      // HTTP 429 would invite a retry, though a result is checked after its call has taken effect.
      if (!(error instanceof CurrantError) || error.code !== "RATE_LIMITED") throw error;
      return "Too many slow schema checks are waiting. Try again shortly.";
    });
  };
}
