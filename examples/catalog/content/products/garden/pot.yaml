node_type: shop:Item
properties:
  title: Terracotta pot
  description: Frost-proof, with a saucer, for herbs on a windowsill.
  price: 11
  cost: 4
  tags: [herbs, ceramic]
