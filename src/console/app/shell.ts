import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { keepProof, SESSION } from "./api.ts";
import { Button } from "./components/buttons.ts";
import { closeDialog, Dialogs } from "./components/dialogs.ts";
import { Icon } from "./components/icons.ts";
import { Empty, Loaded, Notice, Progress } from "./components/status.ts";
import { useApi } from "./loading.ts";
import { type Page, PAGES } from "./pages.ts";
import { currentBranch, href, navigate, type Route, route } from "./router.ts";
import { signOut } from "./sign-in.ts";
import { ui, type View } from "./view.ts";

const [HOME] = Object.keys(PAGES);

function LazyPage({ page, at }: { page: Page; at: Route }): View {
  const [module, setModule] = useState<Awaited<ReturnType<Page["load"]>>>();
  const [loadFailure, setLoadFailure] = useState<Error>();
  const [crash] = useErrorBoundary(reportError);
  useLayoutEffect(() => void page.load().then(setModule, setLoadFailure), []);
  const failure = crash ?? loadFailure;
  if (failure) {
    return ui`<${Notice} tone="bad" title="This page failed. Reload to try again.">${failure.message}<//>`;
  }
  return module ? ui`<${module.default} ...${at} />` : ui`<${Progress} label="Loading" />`;
}

function Sidebar({ at, repos, user }: { at: Route; repos: string[]; user?: string }): View {
  const pick = (event: Event): void =>
    navigate(href([at.page], {}, (event.target as HTMLSelectElement).value));
  return ui`
    <header class="sidebar">
      <a class="skip" href="#main">Skip to content</a>
      <a class="brand" href=${href([HOME])}><img src="/console/-/logo.svg" alt="" />Currant</a>
      <label class="repo-picker"><span>Repository</span>
        <select value=${at.repo} onChange=${pick}>
          ${repos.map((repo) => ui`<option>${repo}</option>`)}
        </select>
      </label>
      <nav aria-label="Pages">
        ${
    Object.entries(PAGES).map(([name, { title, icon }]) =>
      ui`<a href=${href([name])} aria-current=${name === at.page ? "page" : undefined}>
          <${Icon} name=${icon} />${title}</a>`
    )
  }
      </nav>
      <div class="account">
        <span>${user ?? "Admin token"}</span>
        <${Button} tone="quiet" icon="leave" label="Sign out" onClick=${signOut} />
      </div>
    </header>`;
}

function Frame({ repos, user }: { repos: string[]; user?: string }): View {
  const at = route.use();
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    if ((at.repo && at.page) || repos.length === 0) return;
    navigate(href([HOME], {}, repos.includes(at.repo) ? at.repo : repos[0]), { replace: true });
  }, [at]);
  // As after a page load, reading and tabbing start at the top of what is new.
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [at.page, at.path[0]]);
  useEffect(() => closeDialog, [location.pathname]);
  const found = repos.includes(at.repo) && Object.hasOwn(PAGES, at.page);
  const content = found
    ? ui`<${LazyPage} key=${`${at.repo}/${currentBranch()}/${at.page}`} page=${
      PAGES[at.page]
    } at=${at} />`
    : at.page && ui`<h1>Not found</h1><${Empty} title="There is nothing at this address">
        <a href=${href([HOME], {}, repos[0])}>Go to the first page</a><//>`;
  return ui`
    <div class="shell">
      <${Sidebar} at=${at} repos=${repos} user=${user} />
      <main id="main" class="stack" tabindex="-1" ref=${main}>${content}</main>
      <${Dialogs} />
    </div>`;
}

export function Shell(): View {
  const session = useApi<{ signed_in: boolean; user?: string }>(SESSION);
  const signedIn = session.data?.signed_in;
  const repos = useApi<{ repo_id: string }[]>(signedIn ? "/api/repositories" : undefined);
  useEffect(() => void (signedIn === false && keepProof(null)), [signedIn]);
  const frame = (list: { repo_id: string }[]): View =>
    ui`<${Frame} repos=${list.map(({ repo_id }) => repo_id)} user=${session.data?.user} />`;
  return ui`<${Loaded} from=${signedIn ? repos : { ...session, data: undefined }}>${frame}<//>`;
}

addEventListener("keydown", (event) => {
  const typing = (event.target as Element).closest("input, textarea, select, dialog");
  const search = document.querySelector<HTMLElement>("main input[type=search]");
  if (event.key !== "/" || typing || !search) return;
  event.preventDefault();
  search.focus();
});
