"""Compiling a Python function to a recipe, by running its code on symbols along every path."""
