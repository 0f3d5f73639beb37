node_type: shop:Order
properties:
  customer: Mill Lane Bakery
  status: shipped
  lines:
    - { title: Cast-iron pan, quantity: 2, price: 39 }
