import { path } from "../api.ts";
import { useApi } from "../loading.ts";
import { currentBranch, href, navigate, route } from "../router.ts";
import { ui, type View } from "../view.ts";

/** Chooses the branch that a page shows. While there is only `main`, it shows nothing. */
export function BranchPicker(): View {
  const { repo, page } = route.use();
  const { data = [] } = useApi<{ name: string }[]>(path`/api/branches/${repo}`);
  const pick = (event: Event): void =>
    navigate(href([page], { branch: (event.target as HTMLSelectElement).value }));
  return data.length > 1 && ui`
    <label class="row branch-picker"><span class="soft">Branch</span>
      <select value=${currentBranch()} onChange=${pick}>
        ${data.map(({ name }) => ui`<option>${name}</option>`)}
      </select>
    </label>`;
}
