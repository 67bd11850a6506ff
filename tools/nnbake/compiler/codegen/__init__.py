"""C from Jinja templates."""
