"""How a variable that is watched for changes is written down."""

from typing import Any

#: What holds a variable, the variable's name, and the value that it is to keep.
Variable = tuple[Any, Any, Any]
#: The value of a variable that is not set.
MISSING = object()
#: As the name of a variable that a dict holds: the number of its items.
N_ITEMS = object()
