"""The packed side of the evaluators: each scorer runs packed trees on one kind of case."""
