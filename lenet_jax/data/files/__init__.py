"""Finding files: in folders, in archives, and by downloading a named set."""
