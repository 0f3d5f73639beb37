node_type: raisin:McpServer
properties:
  name: Catalog editor
  slug: editor
  instructions: Add, change and arrange the shop's products.
  scopes: [editor]
  data:
    workspaces: [products]
    operations:
      - query_nodes
      - get_node
      - search_nodes
      - list_children
      - list_workspaces
      - create_node
      - update_node
      - delete_node
      - move_node
      - reorder_node
    resources: true
