node_type: raisin:Role
properties:
  permissions:
    - { workspace: products, operations: [create, read, update, delete] }
