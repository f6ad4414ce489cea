# CIFAR-10: 32x32 photos in ten classes. Downloaded once, or read from data.path.
name: cifar10
