# CIFAR-100: 32x32 photos in a hundred classes. Downloaded once, or read from data.path.
name: cifar100
