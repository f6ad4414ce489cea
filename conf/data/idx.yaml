# A folder of IDX files, named as MNIST's are.
name: idx
path: null
