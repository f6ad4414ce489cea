# Image files, labelled by class folders, by a table or by their names. Archives are read too.
name: folder
path: null
