node_type: shop:Item
properties:
  title: Cast-iron pan
  description: A seasoned 26 cm skillet for the hob and the oven.
  price: 39
  cost: 17
  tags: [cooking]
