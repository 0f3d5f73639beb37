/** For each list method, the member of its result, and the member that identifies an item. */
export const LIST_METHODS = {
  "tools/list": { member: "tools", key: "name" },
  "prompts/list": { member: "prompts", key: "name" },
  "resources/list": { member: "resources", key: "uri" },
  "resources/templates/list": { member: "resourceTemplates", key: "uriTemplate" },
} as const;

export type ListMethod = keyof typeof LIST_METHODS;
