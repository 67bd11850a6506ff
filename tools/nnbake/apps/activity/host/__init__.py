"""What `nnbake replay` does with a board that runs the activity firmware."""
