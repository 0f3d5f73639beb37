import { comparison, type Target, type Workload } from "../harness/comparison.ts";
import type { Suite } from "../harness/suite.ts";
import { createNode, getNode } from "../shop/workloads.ts";
import { currantFunctions } from "../targets/currant-functions.ts";
import { currantGateway } from "../targets/currant-gateway.ts";
import { currantShop } from "../targets/currant-shop.ts";
import { echoCall } from "./functions.ts";
import { calling, inFrontOfUpstream } from "./gateway.ts";

const SIZE = 100_000;
const OFF = "[audit]\nenabled = false\n[metrics]\nenabled = false\n";
const name = "observability";
const about = "the default audit log and metrics, against both switched off";

/** `start` is given the lines of its configuration file. */
function onAndOff<T extends Target>(
  start: (toml: string) => Promise<T>,
  workloads: Record<string, Workload<T>>,
): Suite {
  return comparison({
    name,
    about,
    targets: { on: () => start(""), off: () => start(OFF) },
    workloads,
  });
}

const PARTS = [
  onAndOff((toml) => currantShop(SIZE, undefined, toml), {
    get_node: getNode,
    create_node: createNode,
  }),
  onAndOff((toml) => currantFunctions(1, toml), { echo: echoCall }),
  onAndOff((toml) => inFrontOfUpstream((upstream) => currantGateway(upstream, toml))(), {
    proxied: calling("small"),
  }),
];

export const observability: Suite = {
  name,
  about,
  workloads: PARTS.flatMap(({ workloads }) => workloads),
  async run(wanted, settings): Promise<void> {
    for (const part of PARTS) {
      const workloads = part.workloads.filter((workload) => wanted.includes(workload));
      if (workloads.length > 0) await part.run(workloads, settings);
    }
  },
};
