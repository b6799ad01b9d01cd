"""The project's `.ctxload/` folder: files that are replaced atomically, and the DuckDB tables."""
