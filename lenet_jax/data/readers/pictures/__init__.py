"""Labels for image files: from their folders, from tables that list them, or from their names."""
