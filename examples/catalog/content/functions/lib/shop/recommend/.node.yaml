node_type: raisin:Function
properties:
  title: Recommend products
  description: Suggests products that go with a given one, the closest first.
  entry_file: index.js:handler
  input_schema:
    type: object
    properties:
      product: { type: string, description: "The path of a product, such as /kitchen/mug." }
      limit: { type: integer, minimum: 1, maximum: 10, description: "Default: 3." }
    required: [product]
  output_schema:
    type: object
    properties:
      items:
        type: array
        items:
          type: object
          properties:
            path: { type: string }
            title: { type: string }
            price: { type: number }
            shared_tags: { type: array, items: { type: string } }
    required: [items]
  mcp: # Offers the function on every server of the repo.
    enabled: true
    annotations: { readOnlyHint: true }
