import { useId, useState } from "preact/hooks";
import { Field, type FieldProps } from "../components/forms.ts";
import { ACCESS_CONTROL, type NodePage, queryUrl } from "../content/nodes.ts";
import { useApi } from "../loading.ts";
import { type Query, withQuery } from "../router.ts";
import { ui, type View } from "../view.ts";

/** The query for the users, groups or roles whose names hold `text`. */
export function named(node_type: string, text: string): Query {
  return { node_type, where: text && JSON.stringify({ name: { contains: text } }) };
}

/** A user's id, with suggestions from the server as it is typed. `also` suggests one more. */
export function UserField(
  { repo, also, ...field }: Omit<FieldProps, "name"> & { repo: string; also?: string },
): View {
  const [text, setText] = useState("");
  const query = { ...named("raisin:User", text), fields: "display_name", limit: 20 };
  const users = useApi<NodePage>(withQuery(queryUrl(repo, ACCESS_CONTROL), query));
  const id = useId();
  const names = [...users.data?.nodes.map(({ name }) => name) ?? [], ...also ? [also] : []];
  return ui`<${Field} name="user" list=${id} onChange=${setText} ...${field} />
    <datalist id=${id}>${names.map((name) => ui`<option value=${name} />`)}</datalist>`;
}
