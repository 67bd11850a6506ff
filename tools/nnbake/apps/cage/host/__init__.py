"""What `nnbake cage` does with a board that runs the cage firmware."""
