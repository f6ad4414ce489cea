# LeNet-5 as it is taught today: 61,706 parameters on MNIST.
name: lenet5
layers:
  - {type: conv, features: 6, kernel: 5, padding: same, activation: tanh, init: he_normal}
  - {type: avg_pool, size: 2}
  - {type: conv, features: 16, kernel: 5, padding: valid, activation: tanh, init: he_normal}
  - {type: avg_pool, size: 2}
  - {type: dense, features: 120, activation: tanh, init: he_normal}
  - {type: dense, features: 84, activation: tanh, init: he_normal}
  - {type: dense, features: classes, init: he_normal}
