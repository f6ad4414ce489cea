"""What the readers of tables share: rows of text, and which column holds what."""
