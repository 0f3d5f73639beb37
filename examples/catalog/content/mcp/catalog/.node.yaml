node_type: raisin:McpServer
properties:
  name: Catalog
  slug: catalog
  instructions: Browse and search the shop's products. Prices are in euros.
  public: true # Callers without a key get the role anonymous.
  data:
    workspaces: [products]
    operations: [query_nodes, get_node, search_nodes, list_children, list_workspaces]
    resources: true
