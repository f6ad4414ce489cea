# Parquet files with an image in each row, as Hugging Face publishes them.
name: parquet
path: null
