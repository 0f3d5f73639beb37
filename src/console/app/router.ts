import { shared } from "./shared-state.ts";

/** An address in the console: `/console/{repo}/{page}/{…path}?{query}`. */
export interface Route {
  repo: string;
  page: string;
  path: string[];
  query: URLSearchParams;
}

export type Query = Record<string, string | number | boolean | undefined>;

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return given.length > 0 ? `${path}?${search}` : path;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): Route {
  const [, repo = "", page = "", ...path] = location.pathname.split("/").filter(Boolean).map(
    decode,
  );
  return { repo, page, path, query: new URLSearchParams(location.search) };
}

export const route = shared(currentRoute());

/** The pages that show one branch, which their address names as `?branch=`. */
const BRANCH_PAGES = ["content", "servers"];

export function currentBranch(): string {
  return route.get().query.get("branch") || "main";
}

/** The address of a page in the current repo, such as `href(["connections", slug])`. */
export function href(segments: string[], query?: Query, repo = route.get().repo): string {
  const here = route.get();
  if (repo === here.repo && BRANCH_PAGES.includes(segments[0])) {
    query = { branch: here.query.get("branch") ?? undefined, ...query };
  }
  return withQuery(`/console/${[repo, ...segments].map(encodeURIComponent).join("/")}`, query);
}

export function navigate(url: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  route.set(currentRoute());
}

/** Changes part of the query, so that a filter survives a reload and can be linked to. */
export function setQuery(changes: Query): void {
  const query = { ...Object.fromEntries(route.get().query), ...changes };
  navigate(withQuery(location.pathname, query), { replace: true });
}

/** Lets plain links move between pages with no reload. */
export function followLinks(): void {
  addEventListener("popstate", () => route.set(currentRoute()));
  addEventListener("click", (event) => {
    const link = (event.target as Element).closest("a");
    const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (!link || modified || !/^\/console\/(?!-\/)/.test(link.getAttribute("href") ?? "")) return;
    event.preventDefault();
    navigate(link.href);
  });
}
