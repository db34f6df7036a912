"""Trees and runs in files: versioned JSON, which runs no code when it is opened."""
