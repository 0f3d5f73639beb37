node_type: shop:Order
properties:
  customer: Harbour Café
  status: open
  lines:
    - { title: Stoneware mug, quantity: 6, price: 14 }
    - { title: Pour-over kettle, quantity: 1, price: 48 }
    - { title: Paper filters, quantity: 3, price: 5.5 }
