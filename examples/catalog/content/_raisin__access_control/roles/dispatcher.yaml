node_type: raisin:Role
properties:
  permissions:
    - { workspace: orders, operations: [read, update] }
    - { workspace: products, operations: [read], except_fields: [cost] }
