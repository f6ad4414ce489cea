# The full rate throughout.
name: constant
