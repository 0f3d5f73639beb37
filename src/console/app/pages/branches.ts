import { BranchList } from "../branches/list.ts";
import { Review } from "../branches/review.ts";
import type { Route } from "../router.ts";
import { ui, type View } from "../view.ts";

export default function BranchesPage({ repo, path: [name] }: Route): View {
  return name
    ? ui`<${Review} key=${name} repo=${repo} name=${name} />`
    : ui`<${BranchList} repo=${repo} />`;
}
