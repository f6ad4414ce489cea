# MNIST's handwritten digits, embedded in the package.
name: mnist
cleanup: digits
