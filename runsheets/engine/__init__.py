"""The rules that the page, the terminal and the Python API share."""
