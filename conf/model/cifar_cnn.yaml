# The network of the Deeplearning4j CIFAR-10 tutorial: 168,362 parameters on CIFAR-10.
name: cifar_cnn
layers:
  - {type: conv, features: 16, kernel: 5, padding: 1, activation: relu, init: glorot_uniform}
  - {type: max_pool, size: 2}
  - {type: conv, features: 32, kernel: 3, padding: 2, activation: relu, init: glorot_uniform}
  - {type: max_pool, size: 2, stride: 1}
  - {type: conv, features: 64, kernel: 3, padding: 1, activation: relu, init: glorot_uniform}
  - {type: max_pool, size: 2, stride: 1}
  - {type: dense, features: classes, init: glorot_uniform}
