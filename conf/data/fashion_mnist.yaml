# Zalando's Fashion-MNIST: ten kinds of clothing. Downloaded once, or read from data.path.
name: fashion_mnist
