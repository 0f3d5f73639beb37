import type { Conflict, Side } from "../../../content/branches/conflicts.ts";
import { ui, type View } from "../view.ts";
import { written } from "./changes.ts";

export const SIDES = ["branch", "target"] as const;

export interface ConflictProps {
  conflict: Conflict;
  names: Record<Side, string>;
  chosen?: Side;
  onChoose(side: Side): void;
}

export function ConflictView({ conflict, names, chosen, onChoose }: ConflictProps): View {
  const { id, workspace, path, message, choices } = conflict;
  const option = (side: Side): View =>
    ui`<label class="side">
      <input type="radio" name=${id} checked=${chosen === side} disabled=${!choices.includes(side)}
        onChange=${() => onChoose(side)} />
      <strong>Keep ${names[side]}</strong>
      <span>${conflict[side] === undefined ? ui`<em>nothing</em>` : written(conflict[side])}</span>
    </label>`;
  return ui`
    <fieldset class="conflict">
      <legend><strong>${workspace}${path}</strong> <span class="soft">${message}</span></legend>
      <div class="columns">${SIDES.map(option)}</div>
    </fieldset>`;
}
