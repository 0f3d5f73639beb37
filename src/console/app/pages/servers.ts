import type { Route } from "../router.ts";
import { ServerDetail } from "../servers/detail.ts";
import { ServerList } from "../servers/list.ts";
import { ui, type View } from "../view.ts";

export default function ServersPage({ repo, path: [slug], query }: Route): View {
  return slug
    ? ui`<${ServerDetail} key=${slug} repo=${repo} slug=${slug} user=${query.get("user") ?? ""} />`
    : ui`<${ServerList} repo=${repo} />`;
}
