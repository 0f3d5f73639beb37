import { ConnectionDetail } from "../connections/detail.ts";
import { ConnectionList } from "../connections/list.ts";
import type { Route } from "../router.ts";
import { ui, type View } from "../view.ts";

export default function ConnectionsPage({ repo, path: [slug, tab], query }: Route): View {
  return slug
    ? ui`<${ConnectionDetail} key=${slug} repo=${repo} slug=${slug} tab=${tab} />`
    : ui`<${ConnectionList} repo=${repo} query=${query} />`;
}
