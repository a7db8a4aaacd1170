"""The disk that records use, and freeing some of it. Nothing here runs unless it is asked for."""
