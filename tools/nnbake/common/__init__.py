"""What every layer shares: errors, paths, safe writing, progress, TOML tables, templates and worker processes."""
