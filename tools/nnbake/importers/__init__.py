"""Other kinds of model file, as graphs that a standard .tflite can hold."""
