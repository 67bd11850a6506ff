"""Where each tensor lives: which share bytes, and at which offsets of the arena."""
