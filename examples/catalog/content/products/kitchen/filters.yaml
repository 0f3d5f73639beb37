node_type: shop:Item
properties:
  title: Paper filters
  description: A hundred unbleached cones.
  price: 5.5
  cost: 2
  tags: [coffee]
