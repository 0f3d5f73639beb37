import { comparison } from "../harness/comparison.ts";
import {
  createNode,
  getNode,
  listChildren,
  queryByParent,
  searchNodes,
} from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";
import { sdkShop } from "../targets/sdk-shop.ts";
import { toolboxShop } from "../targets/toolbox.ts";

const SIZE = 100_000;

export const data = comparison({
  name: "data",
  about: "data tools on 100,000 nodes; only Currant checks a key and a grant",
  targets: {
    currant: () => currantShop(SIZE),
    toolbox: () => toolboxShop(SIZE),
    sdk: () => sdkShop(SIZE),
  },
  workloads: {
    get_node: getNode,
    query_nodes: queryByParent,
    list_children: listChildren,
    search_nodes: searchNodes,
    // Last, because it grows each target's data at that target's own pace.
    create_node: createNode,
  },
});
