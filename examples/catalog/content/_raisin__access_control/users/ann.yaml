# `currant token ann` makes a key for the editor server.
node_type: raisin:User
properties:
  roles: [editor]
