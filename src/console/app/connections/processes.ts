import type { ActorSummary } from "../../../platform/actor-directory.ts";
import { useWhileVisible } from "../actors/attention.ts";
import { ACTOR_COLUMNS, POLL_MS } from "../actors/columns.ts";
import { Empty, Loaded } from "../components/status.ts";
import { Table, usePaged } from "../components/table.ts";
import { ui, type View } from "../view.ts";
import type { ConnectionProps } from "./connection.ts";

/** The processes of a stdio connection on this node. */
export function Processes({ repo, connection: { slug } }: ConnectionProps): View {
  const list = usePaged<{ actors: ActorSummary[]; next_cursor?: string }>("/api/actors", {
    kind: "process",
    search: `process:${repo}/${slug}/`,
  });
  useWhileVisible(POLL_MS, list.reload);
  const empty = ui`<${Empty} title="No process is running">The next call starts one.<//>`;
  const table = ({ actors }: { actors: ActorSummary[] }): View =>
    ui`<${Table} label="Processes" columns=${ACTOR_COLUMNS} rows=${actors} paging=${list.paging}
      keyField="id" empty=${empty} />`;
  return ui`<${Loaded} from=${list}>${table}<//>`;
}
