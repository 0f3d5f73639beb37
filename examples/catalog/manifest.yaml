name: catalog
version: 1.0.0
description: A small shop, with servers for browsing, editing and shipping orders.
provides:
  mcp_servers: [/mcp/catalog, /mcp/editor, /mcp/orders]
  functions: [/lib/shop/recommend, /lib/shop/get-order, /lib/shop/ship-order]
