# The LeNet of Caffe and Deeplearning4j, whose convolutions have no activation: 431,080 parameters on MNIST.
name: lenet5_wide
layers:
  - {type: conv, features: 20, kernel: 5, padding: valid, init: xavier}
  - {type: max_pool, size: 2}
  - {type: conv, features: 50, kernel: 5, padding: valid, init: xavier}
  - {type: max_pool, size: 2}
  - {type: dense, features: 500, activation: relu, init: xavier}
  - {type: dense, features: classes, init: xavier}
