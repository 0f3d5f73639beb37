export interface Settings {
  rounds: number;
  seconds: number;
  connections: number;
  /** The targets to start. Empty means all. */
  target: string[];
}

/** A group of measurements that prints its own tables. List a new one in `main.ts`. */
export interface Suite {
  name: string;
  about: string;
  workloads: string[];
  run(workloads: string[], settings: Settings): Promise<void>;
}
