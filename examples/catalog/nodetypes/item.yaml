name: shop:Item
properties:
  - { name: title, type: String, required: true }
  - { name: description, type: String }
  - { name: price, type: Number, required: true }
  - { name: cost, type: Number }
  - { name: tags, type: Array }
