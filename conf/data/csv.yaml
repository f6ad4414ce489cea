# A table with a label and the pixels of one image in each row.
name: csv
path: null
