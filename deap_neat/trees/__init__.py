"""Trees packed into arrays, and a primitive set read into a table."""
