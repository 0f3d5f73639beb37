node_type: shop:Item
properties:
  title: Stoneware mug
  description: Holds 350 ml, with a speckled glaze and a wide handle.
  price: 14
  cost: 5
  tags: [coffee, tea, ceramic]
