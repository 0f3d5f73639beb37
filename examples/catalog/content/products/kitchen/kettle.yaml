node_type: shop:Item
properties:
  title: Pour-over kettle
  description: A narrow spout gives a slow, even stream of hot water.
  price: 48
  cost: 21
  tags: [coffee, tea]
