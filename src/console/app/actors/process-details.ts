import type { ActorDetail } from "../../../platform/actor-directory.ts";
import { Card, Facts } from "../components/layout.ts";
import { ui, type View } from "../view.ts";

function Output({ title, text }: { title: string; text: unknown }): View {
  return ui`
    <${Card} title=${title}>${
    text
      ? ui`<div class="process-output" tabindex="0" role="log" aria-label=${title}><pre>${text}</pre></div>`
      : ui`<p class="soft">Nothing so far.</p>`
  }<//>`;
}

/** What a process actor runs, and the tail of what it has written outside the protocol. */
export function ProcessDetails({ actor }: { actor: ActorDetail }): View {
  const { command, caller, pid, sandboxed, failure_count, stderr, stray_output } = actor;
  const facts = {
    Command: ui`<code>${command}</code>`,
    Caller: String(caller ?? "Shared"),
    "Process ID": String(pid ?? "Not running"),
    Sandbox: sandboxed ? "bubblewrap" : "None",
    "Recent failures": String(failure_count),
  };
  return ui`
    <div class="columns">
      <${Card} title="Process"><${Facts} facts=${facts} /><//>
      <${Output} title="Standard error" text=${stderr} />
    </div>
    ${
    stray_output && ui`<${Output} title="Skipped lines of standard output" text=${stray_output} />`
  }`;
}
