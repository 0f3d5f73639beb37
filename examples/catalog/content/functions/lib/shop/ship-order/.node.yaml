node_type: raisin:Function
properties:
  description: Marks an order as shipped.
  entry_file: index.js:handler
  input_schema:
    type: object
    properties:
      order: { type: string, description: "The order number, such as 1001." }
    required: [order]
  output_schema:
    type: object
    properties:
      order: { type: string }
      customer: { type: string }
      status: { enum: [open, shipped] }
      lines: { type: array, items: { type: object } }
      total: { type: number }
    required: [order, customer, status, lines, total]
