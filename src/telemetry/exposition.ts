/** Prometheus's text format, version 0.0.4. */
export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

export type Labels = Record<string, string | number>;
export type Sample = [labels: Labels, value: number, suffix?: string];

export interface Family {
  name: string;
  type: "counter" | "gauge" | "histogram";
  help: string;
  samples: Sample[];
}

function labelText(labels: Labels): string {
  const pairs = Object.entries(labels).map(([name, value]) =>
    `${name}="${String(value).replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`
  );
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

export function expose(families: Family[]): string {
  return families.flatMap(({ name, type, help, samples }) => [
    `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`,
    ...samples.map(([labels, value, suffix = ""]) =>
      `${name}${suffix}${labelText(labels)} ${value}\n`
    ),
  ]).join("");
}
