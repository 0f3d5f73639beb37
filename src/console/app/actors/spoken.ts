/** A chart's names, such as `remote.failed` and `awaitingLease`, as they would be said. */
export function spoken(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|[._-]/g, " ").toLowerCase();
}

/** The last part of a state's id, as it would be said. */
export const nameOf = (id: string): string => spoken(id.split(".").at(-1)!);
