# `currant token sam` makes a key for the orders server.
node_type: raisin:User
properties:
  roles: [dispatcher]
