"""One reader for each format, with `read(listing, options, track) -> Source`.

Those of arrays also have `read_images(file, options, track)`, which needs no labels and gives a file's arrays by name.
"""
