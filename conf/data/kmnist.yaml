# Kuzushiji-MNIST: ten cursive Japanese characters. Downloaded once, or read from data.path.
name: kmnist
