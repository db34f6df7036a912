"""Maps over the workers of a SCOOP launch."""
