import { useEffect, useState } from "preact/hooks";
import type { Loading } from "../loading.ts";
import { ui, type View } from "../view.ts";
import { Button } from "./buttons.ts";
import { Icon, type IconName } from "./icons.ts";

export type Tone = "neutral" | "good" | "warn" | "bad" | "accent";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: View }): View {
  return ui`<span class="badge ${tone}">${children}</span>`;
}

export function Badges({ names, none }: { names: string[]; none: string }): View {
  if (names.length === 0) return ui`<span class="soft">${none}</span>`;
  return ui`<span class="badges">${names.map((name) => ui`<${Badge}>${name}<//>`)}</span>`;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function Notice(
  { tone = "neutral", title, actions, children }: {
    tone?: Tone;
    title?: View;
    actions?: View;
    children?: View;
  },
): View {
  const icon = tone === "good" ? "check" : tone === "bad" || tone === "warn" ? "alert" : "info";
  return ui`
    <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
      <${Icon} name=${icon} />
      <div>${title && ui`<strong>${title}</strong>`}<div>${children}</div></div>
      ${actions && ui`<div class="row">${actions}</div>`}
    </div>`;
}

/** Stands where a list has nothing in it, and says what to do next. */
export function Empty(
  { icon = "search", title, action, children }: {
    icon?: IconName;
    title: string;
    action?: View;
    children?: View;
  },
): View {
  return ui`<div class="empty"><${Icon} name=${icon} /><strong>${title}</strong>
    ${children && ui`<p>${children}</p>`}${action}</div>`;
}

export function Progress({ label }: { label: string }): View {
  return ui`<div class="progress" role="status"><span class="spinner" />${label}…</div>`;
}

/** Progress, then the failure or what the child function makes of the data. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children(data: T): View }): View {
  const retry = ui`<${Button} onClick=${from.reload}>Try again<//>`;
  const failure = from.error &&
    ui`<${Notice} tone="bad" actions=${retry}>${from.error.message}<//>`;
  const content = from.data !== undefined && children(from.data);
  return ui`${failure}${content || !failure && ui`<${Progress} label="Loading" />`}`;
}

const UNITS = [["year", 31_536_000], ["day", 86_400], ["hour", 3600], ["minute", 60]] as const;
const relative = new Intl.RelativeTimeFormat("en");
const TICK_MS = 5000;

/** A moment as "3 minutes ago" or "in 2 hours", kept current. */
export function Time({ at }: { at: string | number }): View {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(at);
  const seconds = (date.getTime() - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  const text = seconds > -10 && seconds < 1
    ? "just now"
    : relative.format(Math.round(seconds / size), unit);
  return ui`<time datetime=${date.toISOString()} title=${date.toLocaleString()}>${text}</time>`;
}
