"""The vector machine: recipes are lowered to programs, which run on many cases at once."""
