echo captured
