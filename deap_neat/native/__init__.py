"""All code that knows how CPython and numpy lay their objects out in memory.

Other packages call the ordinary functions here. `layout` says whether they may.
"""
