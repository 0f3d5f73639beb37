import { shared } from "../shared-state.ts";
import { ui, type View } from "../view.ts";
import { Icon } from "./icons.ts";

interface Toast {
  message: string;
  tone: "good" | "bad";
}

const SHOWN_MS = { good: 4000, bad: 12_000 };
const MOST_SHOWN = 3;

const toasts = shared<Toast[]>([]);

function dismiss(shown: Toast): void {
  toasts.set(toasts.get().filter((other) => other !== shown));
}

export function toast(message: string, tone: Toast["tone"] = "good"): void {
  const shown = { message, tone };
  toasts.set([...toasts.get(), shown].slice(-MOST_SHOWN));
  setTimeout(() => dismiss(shown), SHOWN_MS[tone]);
}

export function Toasts(): View {
  const one = (shown: Toast): View =>
    ui`<div class="toast ${shown.tone}" key=${shown}>
      <${Icon} name=${shown.tone === "good" ? "check" : "alert"} /><span>${shown.message}</span>
      <button class="button quiet square" aria-label="Dismiss" onClick=${() => dismiss(shown)}>
        <${Icon} name="close" /></button></div>`;
  return ui`<div class="toasts" role="status" aria-atomic="false">${toasts.use().map(one)}</div>`;
}
