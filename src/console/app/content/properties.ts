import type { JsonObject, Member } from "../components/value-fields.ts";
import type { NodeType } from "./nodes.ts";

/** The properties that a type declares, and then whatever else the node has. */
export function membersOf(types: NodeType[], nodeType: string, properties?: JsonObject): Member[] {
  const held = new Map(Object.entries(properties ?? {}));
  const declared = types.find(({ name }) => name === nodeType)?.properties ?? [];
  const members = new Map<string, Member>(
    declared.map(({ name, type, required, description, default: preset }) => [name, {
      name,
      type: type === "Any" ? undefined : type,
      required: required && preset === undefined,
      description,
    }]),
  );
  for (const [name, value] of held) members.set(name, { ...members.get(name), name, value });
  return [...members.values()];
}
