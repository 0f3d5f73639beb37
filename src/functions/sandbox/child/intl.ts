/**
 * The host side of `guest/intl.ts`. QuickJS has no locale data, so V8 does the work. Every argument
 * is untrusted, and every result is returned as JSON.
 */
import { LRUCache } from "lru-cache";

/** The static and prototype members of `Intl`, or of one of its constructors. */
export interface IntlMemberNames {
  statics: string[];
  methods: string[];
  getters: string[];
}

/** Bounds the memory that one call uses outside the function's own `max_memory_bytes`. */
const MAX_ARGUMENT_LENGTH = 1024 * 1024;
/** V8 takes quadratic time in the length of a locale list, and in that of one locale. */
const MAX_LOCALE_ARGUMENT_LENGTH = 32 * 1024;
/** ICU objects are allocated outside V8's heap, and so do not trigger a garbage collection. */
const ALLOCATIONS_PER_GC = 500;

declare function gc(): void;

const PRIMITIVE_PARSERS = new Map<string, (text: string) => unknown>([
  ["undefined", () => undefined],
  ["number", Number],
  ["bigint", BigInt],
  ["boolean", (text) => text === "true"],
]);

let allocationCount = 0;

function countAllocation(): void {
  if (++allocationCount % ALLOCATIONS_PER_GC === 0) gc();
}

/** Reverses the guest's `encodeValue`. */
function decodeValue(_key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  const colonIndex = value.indexOf(":");
  const parsePrimitive = PRIMITIVE_PARSERS.get(value.slice(0, colonIndex)) ?? String;
  return parsePrimitive(value.slice(colonIndex + 1));
}

function parseArguments(json: string): unknown[] {
  if (json.length <= MAX_ARGUMENT_LENGTH) return JSON.parse(json, decodeValue);
  throw new RangeError(`The arguments of an Intl call exceed ${MAX_ARGUMENT_LENGTH} characters.`);
}

/** For the calls that take `locales` and `options`. A locale list may be any array-like object. */
function parseLocaleArguments(json: string): unknown[] {
  const args = parseArguments(json);
  const lengths = [json, ...args].map((value) => Number(Object(value).length));
  if (!lengths.some((length) => length > MAX_LOCALE_ARGUMENT_LENGTH)) return args;
  throw new RangeError(`locales and options exceed ${MAX_LOCALE_ARGUMENT_LENGTH} characters.`);
}

/**
 * ICU takes quadratic time to reorder a run of combining marks. As in the Stream-Safe Text Format
 * of UAX #15, a combining grapheme joiner, which collation ignores, ends a run after 30.
 */
function splitCombiningRuns(text: string): string {
  return text.replace(/\p{M}{30}(?=\p{M})/gu, "$&\u034f");
}

function listMembers(owner: object, kind: "value" | "get"): string[] {
  return Object.entries(Object.getOwnPropertyDescriptors(owner))
    .filter(([name, descriptor]) =>
      name !== "constructor" && typeof descriptor[kind] === "function"
    )
    .map(([name]) => name);
}

/** Calls the own method `name` of `owner`, or reads its own accessor, with `this` as `receiver`. */
function invokeMember(owner: object, name: string, receiver: unknown, args: unknown[]): unknown {
  if (name === "constructor" || !Object.hasOwn(owner, name)) {
    throw new TypeError(`Intl has no member "${name}".`);
  }
  const member = Reflect.get(owner, name, receiver);
  return typeof member === "function" ? member.apply(receiver, args) : member;
}

function getIntlMember(name: string): new (...args: unknown[]) => object {
  if (Object.hasOwn(Intl, name)) return Reflect.get(Intl, name);
  throw new TypeError(`Intl has no member "${name}".`);
}

/** Instances are immutable, so realms can share them. The key has the type name and arguments. */
const instances = new LRUCache<string, object>({
  max: 64,
  memoMethod(descriptor): object {
    const [typeName, ...args] = parseLocaleArguments(descriptor);
    countAllocation();
    return new (getIntlMember(typeName as string))(...args);
  },
});

function callInstanceMember(descriptor: string, name: string, argsJson: string): unknown {
  const instance = instances.memo(descriptor);
  const args = parseArguments(argsJson);
  const result = invokeMember(Object.getPrototypeOf(instance), name, instance, args);
  if (result instanceof Intl.Locale) return String(result);
  if (!(instance instanceof Intl.Segmenter && name === "segment")) return result;
  // Each segment object references the whole input, so its JSON would be quadratic in size.
  return Array.from(result as Intl.Segments, ({ index, isWordLike }) => [index, isWordLike]);
}

function describeMembers(owner: { prototype?: object }): IntlMemberNames {
  const { prototype = {} } = owner;
  return {
    statics: listMembers(owner, "value").filter((name) => /^[a-z]/.test(name)),
    methods: listMembers(prototype, "value"),
    getters: listMembers(prototype, "get"),
  };
}

export const INTL_NATIVES = {
  "intl.describe": (typeName: string | null): IntlMemberNames =>
    describeMembers(typeName ? getIntlMember(typeName) : Intl as object),
  "intl.listConstructors": (): string[] =>
    listMembers(Intl, "value").filter((name) => /^[A-Z]/.test(name)),
  "intl.construct": (descriptor: string): void => void instances.memo(descriptor),
  "intl.callMember": callInstanceMember,
  "intl.compare": (descriptor: string, left: string, right: string): number =>
    (instances.memo(descriptor) as Intl.Collator).compare(
      splitCombiningRuns(left),
      splitCombiningRuns(right),
    ),
  "intl.callStatic": (typeName: string | null, name: string, argsJson: string): unknown =>
    invokeMember(
      typeName ? getIntlMember(typeName) : Intl,
      name,
      undefined,
      parseLocaleArguments(argsJson),
    ),
  "intl.callToLocale"(
    typeName: string,
    suffix: string,
    encoded: string,
    argsJson: string,
  ): unknown {
    const value = decodeValue("", encoded);
    const receiver = typeName === "Date" ? new Date(value as number) : value;
    countAllocation();
    const prototype = Object.getPrototypeOf(receiver);
    return invokeMember(prototype, `toLocale${suffix}`, receiver, parseLocaleArguments(argsJson));
  },
};
