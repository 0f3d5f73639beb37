import { useEffect } from "preact/hooks";
import type { Changes as ChangeList, ToolChange } from "../../../connections/replies.ts";
import { api, path } from "../api.ts";
import { Diff } from "../branches/changes.ts";
import { Button } from "../components/buttons.ts";
import { Card } from "../components/layout.ts";
import { Badge, Empty, Loaded, Time, type Tone } from "../components/status.ts";
import { PAGE_SIZE } from "../components/table.ts";
import { toast } from "../components/toasts.ts";
import { useApi } from "../loading.ts";
import { ui, type View } from "../view.ts";
import type { ConnectionProps } from "./connection.ts";

type Held = ChangeList["pending"][number];

const KINDS = {
  added: ["good", "Added"],
  changed: ["warn", "Changed"],
  missing: ["bad", "Gone from the remote"],
  returned: ["neutral", "Returned"],
  held: ["warn", "Held"],
  withdrawn: ["neutral", "Changed back"],
  approved: ["good", "Approved"],
} satisfies Record<string, [Tone, string]>;

function DefinitionName({ type, remote_name }: Held | ToolChange): View {
  return ui`<strong>${remote_name}</strong>${type && ui`<${Badge}>${type}<//>`}`;
}

function PastChange(change: ToolChange): View {
  const { at, kind, diff, diff_omitted, by } = change;
  const [tone, text] = KINDS[kind];
  return ui`
    <li class="change">
      <div class="row">
        <${Badge} tone=${tone}>${text}<//><${DefinitionName} ...${change} />
        <span class="soft"><${Time} at=${at} />${by && ` by ${by}`}</span>
      </div>
      ${diff && ui`<${Diff} diff=${diff} />`}
      ${diff_omitted && ui`<p class="soft">The difference was too long to keep.</p>`}
    </li>`;
}

/**
 * It does not reload by itself while something is held: a newer definition must not slip in under
 * the Approve button between the reading and the click.
 */
export function Changes({ connection, url, reload }: ConnectionProps): View {
  const list = useApi<ChangeList>(`${url}/changes`);
  useEffect(() => void (list.data?.pending.length === 0 && list.reload()), [connection]);

  async function approve({ remote_name, schema_hash }: Held): Promise<void> {
    await api.post(url + path`/tools/${remote_name}/approve`, { schema_hash }).finally(list.reload);
    toast(`Approved ${remote_name}.`);
    reload();
  }
  const review = (held: Held): View =>
    ui`<li class="change" key=${held.schema_hash}>
      <div class="card-head">
        <div class="row"><${DefinitionName} ...${held} />
          <span class="soft">held <${Time} at=${held.since} /></span></div>
        <${Button} tone="primary" icon="check" label="Approve ${held.remote_name}"
          onClick=${() => approve(held)}>Approve<//>
      </div>
      <${Diff} diff=${held.diff} />
    </li>`;
  const page = ({ pending, changes }: ChangeList): View =>
    ui`${
      pending.length > 0 && ui`<${Card} title="Waiting for approval">
        <p class="soft">These are not offered, and no client sees the new text.</p>
        <ul class="changes">${pending.slice(0, PAGE_SIZE).map(review)}</ul>
        ${
        pending.length > PAGE_SIZE &&
        ui`<p class="soft">${pending.length - PAGE_SIZE} more wait behind these.</p>`
      }<//>`
    }
    <${Card} title="History">${
      changes.length > 0
        ? ui`<ul class="changes">${changes.map((one) => ui`<${PastChange} ...${one} />`)}</ul>`
        : ui`<${Empty} icon="check" title="Nothing has changed since the first discovery" />`
    }<//>`;
  return ui`<${Loaded} from=${list}>${page}<//>`;
}
