"""The integer arithmetic of LiteRT's reference kernels, which defines what each operator must compute."""
