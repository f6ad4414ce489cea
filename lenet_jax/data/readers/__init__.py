"""One module for each format, named as its `data=`. To add one, write it and list it in `config.data.FORMATS`.

Each has three functions:

- `claims(filename)`: whether a file of this name, in lower case, is of the format.
- `read(listing, options, track) -> Source`: the labelled images.
- `read_images(file, options, track)`: one file's images by name, with no need of labels. `folder` has none.
"""
