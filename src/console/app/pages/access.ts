import { Check } from "../access/check.ts";
import { Clients, Keys } from "../access/credentials.ts";
import { Groups, Users } from "../access/people.ts";
import { Roles } from "../access/roles.ts";
import { PageHeader, Tabs } from "../components/layout.ts";
import { href, type Route } from "../router.ts";
import { ui, type View } from "../view.ts";

const TABS = new Map([
  ["users", { label: "Users", view: Users }],
  ["groups", { label: "Groups", view: Groups }],
  ["roles", { label: "Roles", view: Roles }],
  ["keys", { label: "Keys", view: Keys }],
  ["clients", { label: "Clients", view: Clients }],
  ["check", { label: "Check access", view: Check }],
]);

export default function AccessPage(route: Route): View {
  const current = TABS.get(route.path[0]) ?? TABS.get("users")!;
  const tabs = [...TABS].map(([name, { label }]) => ({ label, href: href(["access", name]) }));
  return ui`
    <${PageHeader} title="Access" about="Who may do what. Whatever no grant allows is denied." />
    <${Tabs} label="Parts of access" tabs=${tabs} current=${current.label} />
    <${current.view} ...${route} />`;
}
