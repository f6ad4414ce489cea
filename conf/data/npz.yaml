# Arrays of images and labels, in .npz, .npy, .h5 or .mat files.
name: npz
path: null
