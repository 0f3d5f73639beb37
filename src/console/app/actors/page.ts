import type { ActorCounts, ActorSummary } from "../../../platform/actor-directory.ts";
import { Button } from "../components/buttons.ts";
import { SearchBox } from "../components/forms.ts";
import { PageHeader } from "../components/layout.ts";
import { Empty, Loaded } from "../components/status.ts";
import { Table, usePaged } from "../components/table.ts";
import { useApi } from "../loading.ts";
import { href, navigate, type Route, setQuery } from "../router.ts";
import { ui, type View } from "../view.ts";
import { useWhileVisible } from "./attention.ts";
import { ACTOR_COLUMNS, POLL_MS } from "./columns.ts";
import { LiveChart } from "./live-chart.ts";
import { usePicture } from "./picture.ts";
import { spoken } from "./spoken.ts";
import { Tree } from "./tree.ts";

function Overview({ query }: Route): View {
  const { kind, state, search } = Object.fromEntries(query);
  const counts = useApi<ActorCounts>("/api/actors/counts");
  const list = usePaged<{ actors: ActorSummary[]; next_cursor?: string }>("/api/actors", {
    kind,
    state,
    search,
  });
  usePicture("connection");
  useWhileVisible(POLL_MS, () => (counts.reload(), list.reload()));
  const filter = [kind, state].filter(Boolean).map(spoken).join(": ");
  const empty = ui`<${Empty} title="No actor matches">Try another state, or a shorter search.<//>`;
  const tree = (data: ActorCounts): View =>
    ui`<${Tree} counts=${data} chosen=${{ kind, state }} />`;
  const table = ({ actors }: { actors: ActorSummary[] }): View =>
    ui`<${Table} label="Actors" columns=${ACTOR_COLUMNS} rows=${actors} paging=${list.paging}
      keyField="id" empty=${empty} />`;
  return ui`
    <${PageHeader} title="Actors"
      about="Each connection, process and open stream is a state machine. Open one to watch it." />
    <${Loaded} from=${{ ...counts, error: list.error ? undefined : counts.error }}>${tree}<//>
    <div class="toolbar">
      <${SearchBox} label="Search by name, caller or error" value=${search}
        onSearch=${(search: string) => setQuery({ search })} />
      ${
    filter && ui`<${Button} icon="close" label=${`Clear the filter ${filter}`}
        onClick=${() => navigate(href(["actors"], { search }))}>${filter}<//>`
  }
    </div>
    <${Loaded} from=${list}>${table}<//>`;
}

export default function Actors(at: Route): View {
  const id = at.path.join("/");
  if (!id) return ui`<${Overview} ...${at} />`;
  return ui`
    <${PageHeader} title=${id} trail=${[{ label: "Actors", href: href(["actors"]) }]} />
    <${LiveChart} actorId=${id} withFault />`;
}
