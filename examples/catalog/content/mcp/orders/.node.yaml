node_type: raisin:McpServer
properties:
  name: Orders
  slug: orders
  instructions: Look up orders, and show one as a card from which it can be shipped.
  scopes: [dispatcher]
  data:
    workspaces: [orders]
    operations: [query_nodes]
  tools:
    - function: /lib/shop/get-order
      name: order_card
      annotations: { readOnlyHint: true }
      ui:
        entry: /widgets/order/index.html
        workspace: assets
        prefersBorder: true
    - function: /lib/shop/ship-order
      name: ship_order
      annotations: { destructiveHint: false, idempotentHint: true }
