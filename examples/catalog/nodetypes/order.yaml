name: shop:Order
properties:
  - { name: customer, type: String, required: true }
  - { name: status, type: String, default: open }
  - { name: lines, type: Array, required: true }
