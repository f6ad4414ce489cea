"""One reader for each format. Each has `read(listing, options, track) -> Source`."""
