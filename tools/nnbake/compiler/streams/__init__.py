"""Models whose input comes a row at a time, with a result after every hop."""
