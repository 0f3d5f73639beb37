import { comparison } from "../harness/comparison.ts";
import { getNode, listChildren, queryByParent, queryByType } from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";

export const scale = comparison({
  name: "scale",
  about: "the share of its speed on 100,000 nodes that Currant keeps on 1,000,000",
  targets: {
    "1m": () => currantShop(1_000_000),
    "100k": () => currantShop(100_000),
  },
  workloads: {
    get_node: getNode,
    list_children: listChildren,
    query_by_parent: queryByParent,
    query_by_type: queryByType,
  },
});
