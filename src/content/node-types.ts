import { z } from "zod";
import { quote } from "../platform/errors.ts";
import { isObject, type JsonObject } from "../platform/json.ts";
import {
  checkSchema,
  rejectMisspelledKeys,
  stringList,
  type ValidationIssue,
} from "../platform/validation/schema.ts";
import { didYouMean } from "../platform/suggest.ts";
import type { JsonType } from "../store/engine/dialect.ts";
import { SERVER_TYPE } from "./built-in-types.ts";

export const propertySchema = z.object({
  name: z.string().min(1),
  type: z.string().default("Any"),
  description: z.string().nullish(),
  required: z.boolean().nullish(),
  unique: z.boolean().nullish(),
  // Lenient, as a stored declaration may have any value here.
  index: z.boolean().nullish().catch(undefined),
  default: z.unknown().optional(),
});

/** The properties of a `raisin:NodeType` node, whose name is the name of the type or mixin. */
export const nodeTypeSchema = z.object({
  description: z.string().nullish(),
  extends: z.string().nullish(),
  mixins: stringList,
  strict: z.boolean().nullish(),
  allowed_children: stringList,
  properties: z.preprocess((value) => value ?? [], z.array(propertySchema)),
});

/** Unknown keys of a property are ignored, so a misspelt constraint would not be enforced. */
const writtenPropertySchema = z.looseObject({}).superRefine(
  rejectMisspelledKeys(["required", "unique", "index"]),
)
  .pipe(propertySchema.extend({ index: z.boolean().nullish() }));

/** For writes. `nodeTypeSchema` is more lenient, so that every stored declaration loads. */
export const writtenNodeTypeSchema = nodeTypeSchema.extend({
  properties: z.preprocess((value) => value ?? [], z.array(writtenPropertySchema)),
});

const declarationKeySchema = z.custom<object>()
  .superRefine(rejectMisspelledKeys(Object.keys(nodeTypeSchema.shape)));

export type Declaration = z.output<typeof nodeTypeSchema>;

export interface Property extends z.output<typeof propertySchema> {
  /** The type that declared it. A unique value is unique across that type and its heirs. */
  owner: string;
}

/** A declaration with everything that it inherits folded in. */
export interface NodeType {
  name: string;
  description?: string;
  /** This type, those that it extends, and their mixins. */
  lineage: string[];
  strict: boolean;
  allowedChildren: string[];
  properties: Map<string, Property>;
}

export type NodeTypes = ReadonlyMap<string, NodeType>;

const BUILT_IN: [string, Declaration][] = [
  [SERVER_TYPE, nodeTypeSchema.parse({ properties: [{ name: "slug", unique: true }] })],
];

export function resolveTypes(declared: Iterable<[string, Declaration]>): NodeTypes {
  const declarations = new Map([...declared, ...BUILT_IN]);

  function fold(type: NodeType, name: string): NodeType {
    if (type.lineage.includes(name)) return type;
    type.lineage.push(name);
    const own = declarations.get(name);
    if (!own) return type;
    for (const base of [...(own.extends ? [own.extends] : []), ...own.mixins]) fold(type, base);
    type.strict = own.strict ?? type.strict;
    if (own.allowed_children.length > 0) type.allowedChildren = own.allowed_children;
    for (const property of own.properties) {
      type.properties.set(property.name, { ...property, owner: name });
    }
    return type;
  }

  return new Map(
    declarations.entries().map(([name, { description }]) => [
      name,
      fold({
        name,
        description: description ?? undefined,
        lineage: [],
        strict: false,
        allowedChildren: [],
        properties: new Map(),
      }, name),
    ]),
  );
}

const isoDate = z.union([z.iso.date(), z.iso.datetime({ offset: true, local: true })]);
const isDate = (value: unknown): boolean => isoDate.safeParse(value).success;
const isUrl = (value: unknown): boolean => typeof value === "string" && URL.canParse(value);
const isPointer = (value: unknown): boolean => typeof value === "string" || isObject(value);

/** How a query compares and sorts the values of a declared type. */
export type ValueKind = JsonType | "date";

type ValueType = [expected: string, test: (value: unknown) => boolean, kind: ValueKind];

const VALUE_TYPES = new Map<string, ValueType>([
  ["string", ["a string", (value) => typeof value === "string", "string"]],
  ["number", ["a number", (value) => typeof value === "number", "number"]],
  ["integer", ["a whole number", Number.isInteger, "number"]],
  ["boolean", ["true or false", (value) => typeof value === "boolean", "boolean"]],
  ["date", ["an ISO 8601 date, such as 2030-01-31", isDate, "date"]],
  ["url", ["an absolute URL", isUrl, "string"]],
  ["array", ["an array", Array.isArray, "array"]],
  ["object", ["an object", isObject, "object"]],
  ["reference", ["a path, an id or a reference object", isPointer, "string"]],
  ["resource", ["a path, a URL or a resource object", isPointer, "string"]],
]);

/** Returns undefined for a type whose values are unchecked. */
export function getValueKind({ type }: Property): ValueKind | undefined {
  return VALUE_TYPES.get(type.toLowerCase())?.[2];
}

/** Values of an unknown type are unchecked, so a near match of a known type is a fault. */
function findMisspeltValueTypes({ properties }: Declaration): ValidationIssue[] {
  return properties.flatMap(({ type }, index) => {
    const hint = !VALUE_TYPES.has(type.toLowerCase()) &&
      didYouMean(type.normalize("NFKC"), VALUE_TYPES.keys());
    const message = `Values of the type ${quote(type)} go unchecked.${hint}`;
    return hint ? { path: ["properties", index, "type"], message } : [];
  });
}

/** The faults of the `properties` of a `raisin:NodeType` node. */
export function findDeclarationFaults(properties: JsonObject): ValidationIssue[] {
  const { value, faults } = checkSchema(writtenNodeTypeSchema, properties);
  return [
    ...checkSchema(declarationKeySchema, properties).faults ?? [],
    ...faults ?? findMisspeltValueTypes(value),
  ];
}

/** A property's value. Null counts as absent, as does anything that only `Object` has. */
export function valueOf(properties: JsonObject, name: string): unknown {
  return Object.hasOwn(properties, name) ? properties[name] ?? undefined : undefined;
}

/** A new node gets every default. Later only required ones return, so the rest can be removed. */
export function withDefaults(
  type: NodeType | undefined,
  properties: JsonObject,
  which: "all" | "required",
): JsonObject {
  for (const { name, required, default: value } of type?.properties.values() ?? []) {
    if (value === undefined || value === null || valueOf(properties, name) !== undefined) continue;
    if (which === "all" || required) properties = { ...properties, [name]: value };
  }
  return properties;
}

export function propertyFaults(type: NodeType, properties: JsonObject): ValidationIssue[] {
  const faults: ValidationIssue[] = [];
  for (const { name, type: valueType, required } of type.properties.values()) {
    const value = valueOf(properties, name);
    const [expected, test] = VALUE_TYPES.get(valueType.toLowerCase()) ?? [];
    if (value === undefined) {
      if (required) faults.push({ path: [name], message: "Required" });
    } else if (test?.(value) === false) {
      faults.push({ path: [name], message: `Expected ${expected}` });
    }
  }
  for (const name of type.strict ? Object.keys(properties) : []) {
    if (type.properties.has(name)) continue;
    const hint = didYouMean(name, type.properties.keys());
    faults.push({ path: [name], message: `${quote(type.name)} has no such property.${hint}` });
  }
  return faults;
}

/** Whether a list of allowed types lets in `nodeType`. An empty list, or `*`, lets in any. */
export function admits(allowed: string[] | undefined, types: NodeTypes, nodeType: string): boolean {
  if (!allowed?.length || allowed.includes("*")) return true;
  return (types.get(nodeType)?.lineage ?? [nodeType]).some((name) => allowed.includes(name));
}
