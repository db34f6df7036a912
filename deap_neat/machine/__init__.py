"""A vector interpreter for straight-line programs, over words or floats."""
