# The recipe of tuomaso/train_mnist_fast, with a cosine in place of its one-cycle schedule. Only the peers are timed on it.
model:
  layers:
    - {type: conv, features: 24, kernel: 5, padding: valid, activation: relu}
    - {type: max_pool, size: 2}
    - {type: conv, features: 32, kernel: 3, padding: valid, activation: relu}
    - {type: max_pool, size: 2}
    - {type: dense, features: 256, activation: relu}
    - {type: dense, features: classes}
data: {validation: 0}
optim: {name: adam, lr: 0.01, momentum: 0.7, beta2: 0.9}
schedule: {name: cosine, warmup: 0.3}
train: {epochs: 1, batch_size: 256}
