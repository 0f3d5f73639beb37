import { comparison } from "../harness/comparison.ts";
import { shopInPostgres } from "../shop/store.ts";
import {
  createNode,
  getNode,
  listChildren,
  queryByParent,
  queryByType,
  searchNodes,
} from "../shop/workloads.ts";
import { currantShop } from "../targets/currant-shop.ts";

const SIZE = 100_000;

export const stores = comparison({
  name: "stores",
  about: "data tools on 100,000 nodes in each database; CPU and memory leave out PostgreSQL's own",
  targets: {
    postgres: () => currantShop(SIZE, shopInPostgres),
    sqlite: () => currantShop(SIZE),
  },
  workloads: {
    get_node: getNode,
    query_by_parent: queryByParent,
    query_by_type: queryByType,
    list_children: listChildren,
    search_nodes: searchNodes,
    create_node: createNode,
  },
});
