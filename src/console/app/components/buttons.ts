import { useWork } from "../loading.ts";
import { ui, type View } from "../view.ts";
import { Icon, type IconName } from "./icons.ts";
import { toast } from "./toasts.ts";

export interface ButtonProps {
  tone?: "plain" | "primary" | "danger" | "quiet";
  icon?: IconName;
  /** The name of a button that shows only its icon. */
  label?: string;
  type?: "button" | "submit";
  disabled?: boolean;
  busy?: boolean;
  /** While its promise is pending the button shows progress. A rejection becomes a toast. */
  onClick?(): unknown;
  children?: View;
}

export function Button(props: ButtonProps): View {
  const { tone = "plain", icon, label, type = "button", disabled, onClick, children } = props;
  const [working, run] = useWork();
  const busy = working || props.busy;
  return ui`
    <button type=${type} class="button ${tone} ${children ? "" : "square"}" disabled=${disabled}
      aria-label=${label} title=${label} aria-busy=${busy} onClick=${
    onClick && (() => run(onClick))
  }>
      ${busy ? ui`<span class="spinner" />` : icon && ui`<${Icon} name=${icon} />`}${children}
    </button>`;
}

export function CopyButton({ text, what }: { text: string; what: string }): View {
  async function copy(): Promise<void> {
    if (!isSecureContext) throw new Error("The browser copies only over HTTPS. Select the text.");
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}.`);
  }
  return ui`<${Button} tone="quiet" icon="copy" label="Copy ${what}" onClick=${copy} />`;
}

/** Text to read and to copy. `what` finishes the sentence "Copy …". */
export function Snippet({ text, what }: { text: string; what: string }): View {
  return ui`<div class="snippet"><pre tabindex="0">${text}</pre>
    <${CopyButton} text=${text} what=${what} /></div>`;
}

export function Switch(
  { on, label, onChange }: { on: boolean; label: string; onChange(on: boolean): unknown },
): View {
  const [busy, run] = useWork();
  return ui`<button type="button" class="switch" role="switch" aria-checked=${on} aria-label=${label}
    aria-busy=${busy} onClick=${() => run(() => onChange(!on))} />`;
}
