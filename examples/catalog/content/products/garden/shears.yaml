node_type: shop:Item
properties:
  title: Herb shears
  description: Short sprung blades for snipping soft stems.
  price: 16
  cost: 7
  tags: [herbs, cooking]
