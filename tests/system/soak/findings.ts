/** What must never happen, worded as the report counts it. */
export const FAULTS = [
  "acknowledged writes lost",
  "remote calls run twice",
  "internal errors",
  "wrong or missing replies",
  "processes left running",
  "starved callers",
] as const;

const KEPT_EXAMPLES = 5;

export class Findings {
  readonly counts = new Map<string, number>();
  readonly examples: string[] = [];

  count(what: string): void {
    this.counts.set(what, this.times(what) + 1);
  }

  times(what: string): number {
    return this.counts.get(what) ?? 0;
  }

  fault(kind: (typeof FAULTS)[number], detail: string): void {
    this.count(kind);
    if (this.times(kind) <= KEPT_EXAMPLES) this.examples.push(`${kind}: ${detail.slice(0, 400)}`);
  }
}
