node_type: raisin:Role
properties:
  permissions:
    - { workspace: products, operations: [read], except_fields: [cost] }
