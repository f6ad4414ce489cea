# NumPy arrays of images and labels, as in Keras's mnist.npz.
name: npz
path: null
