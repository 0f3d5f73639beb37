import { getShortestPaths, getStateNodes } from "xstate/graph";

/** The events that a chart sends itself: every delay's end, and every invoked actor's outcome. */
export function ownEvents(machine, outputs = {}) {
  return [machine.root, ...getStateNodes(machine.root)].flatMap((node) => [
    ...node.after.map(({ eventType }) => ({ type: eventType })),
    ...node.invoke.flatMap(({ id }) => [
      ...(outputs[id] ?? [{}]).map((output) => ({
        type: `xstate.done.actor.${id}`,
        actorId: id,
        output,
      })),
      { type: `xstate.error.actor.${id}`, actorId: id, error: new Error("failed") },
    ]),
  ]);
}

/** The ids of the states that no path through `events` reaches. */
export function unreachedStates(machine, { events, input, serializeState }) {
  const paths = getShortestPaths(machine, {
    input,
    events: (snapshot) =>
      snapshot.status === "active" ? events.filter((event) => snapshot.can(event)) : [],
    serializeState: serializeState ?? (({ value, context }) => JSON.stringify([value, context])),
  });
  const reached = new Set(paths.flatMap(({ state }) => state._nodes.map(({ id }) => id)));
  return getStateNodes(machine.root).map(({ id }) => id).filter((id) => !reached.has(id));
}
