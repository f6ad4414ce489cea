# Images in a folder for each class, or a zip or tar of such folders.
name: folder
path: null
