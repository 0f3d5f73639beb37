import { Field, listOf, splitList } from "../components/forms.ts";
import type { Node } from "../content/nodes.ts";
import type { Route } from "../router.ts";
import { ui, type View } from "../view.ts";
import { Directory, type Kind } from "./directory.ts";
import { GrantsFields, grantsOf, GrantSummary, readGrants } from "./grants.ts";

const GRANTS_SHOWN = 5;

function nameCell({ name, properties }: Node): View {
  const inherits = listOf(properties.inherits).join(", ");
  return ui`<strong class="unbroken">${properties.role_id ?? name}</strong>${
    inherits && ui`<small>inherits ${inherits}</small>`
  }`;
}

function grantsCell({ properties }: Node): View {
  const grants = grantsOf(properties);
  if (grants.length === 0) return ui`<span class="soft">None</span>`;
  return ui`${grants.slice(0, GRANTS_SHOWN).map((grant) => ui`<${GrantSummary} grant=${grant} />`)}
    ${grants.length > GRANTS_SHOWN && ui`<small>and ${grants.length - GRANTS_SHOWN} more</small>`}`;
}

const ROLES: Kind = {
  noun: "role",
  nodeType: "raisin:Role",
  purpose: "A role is a list of grants. The one named anonymous is for callers with no credential.",
  loss: "Whoever holds it loses its grants at once.",
  wide: true,
  columns: [{ title: "Role", cell: nameCell }, { title: "Grants", cell: grantsCell }],
  Fields: ({ properties }) =>
    ui`<${Field} name="inherits" label="Inherits" value=${
      listOf(properties.inherits).join(", ")
    } hint="Ids of roles, with commas." />
      <${GrantsFields} grants=${grantsOf(properties)} />`,
  read: (values, before) => ({
    inherits: splitList(values.inherits),
    permissions: readGrants(values, grantsOf(before)),
  }),
};

export const Roles = (route: Route): View => ui`<${Directory} ...${route} kind=${ROLES} />`;
