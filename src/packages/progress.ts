export interface Progress {
  stage: "reading" | "checking" | "waiting" | "installing";
  /** Files while reading, and nodes while installing. */
  done?: number;
  total?: number;
}

export type OnProgress = (progress: Progress) => void;
