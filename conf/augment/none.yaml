# Images as they are.
name: none
operations: []
