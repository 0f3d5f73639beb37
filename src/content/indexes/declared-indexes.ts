/** The indexes that a repository's node types and roles call for. */
import { ROLE_TYPE, roleSchema } from "../../access/definitions.ts";
import { type EqualityField, listEqualityFields } from "../../access/grant-prefilter.ts";
import { compileGrant, type Grant } from "../../access/grants.ts";
import type { Sql } from "../../store/engine/database.ts";
import type { IndexDefinition } from "../../store/indexes/definitions.ts";
import { getDescendantRange, selectAll } from "../../store/nodes/scans.ts";
import { ACCESS_CONTROL, type WorkspaceRecord } from "../../store/nodes/workspaces.ts";
import { type BranchLayout, spaceIn } from "../branch-layout.ts";
import { SERVER_TYPE } from "../built-in-types.ts";
import { admits, getValueKind, type NodeTypes } from "../node-types.ts";

export interface DeclaredIndex extends IndexDefinition {
  /** Whether it is built only once a query requests it. */
  isOnDemand: boolean;
}

export interface GrantField extends EqualityField {
  grant: Grant;
}

/** Whether a query can name the property, and every database stores the name unchanged. */
function isIndexableName(name: string): boolean {
  return /^[^\0\p{Cs}]{1,500}$/u.test(name);
}

export async function loadGrantFields(db: Sql, main: BranchLayout): Promise<GrantField[]> {
  const roles = await selectAll(db, spaceIn(main, ACCESS_CONTROL), {
    nodeType: ROLE_TYPE,
    ranges: [getDescendantRange("/roles")],
  });
  return roles.flatMap(({ name, properties }) =>
    roleSchema.safeParse(properties).data?.permissions
      .map((permission) => compileGrant(name, permission))
      .filter(({ operations }) => operations.has("read"))
      .flatMap((grant) =>
        listEqualityFields(grant.condition?.ast).map((field) => ({ ...field, grant }))
      ) ?? []
  );
}

/** A query without `node_type` needs every node, so a property is indexed whatever a node's type. */
export function listDeclaredIndexes(
  workspace: WorkspaceRecord,
  types: NodeTypes,
  grantFields: GrantField[],
): DeclaredIndex[] {
  const space = workspace.id;
  const properties = [...types.values()]
    .filter(({ name }) => name !== SERVER_TYPE && admits(workspace.allowed_node_types, types, name))
    .flatMap(({ properties }) => [...properties.values()]);
  const dateNames = new Set(
    properties.filter((property) => getValueKind(property) === "date").map(({ name }) => name),
  );
  const byProperty = properties.filter(({ index, unique }) => index || unique).flatMap((property) =>
    // A query without `node_type` sorts by time if any type declares the property a date.
    [true, false].map((byType) => {
      const isDate = byType ? getValueKind(property) === "date" : dateNames.has(property.name);
      return { space, field: { keys: [property.name], isDate }, byType, isOnDemand: false };
    })
  );
  const byGrant = grantFields.filter(({ grant }) => grant.appliesIn(workspace))
    .map(({ field, isPersonal }) => ({ space, field, byType: false, isOnDemand: !isPersonal }));
  return [...byProperty, ...byGrant]
    .filter(({ field }) => "column" in field || isIndexableName(field.keys[0]));
}
