"""The rules of neat-GP (Trujillo et al. 2016) and of its extensions, as functions of arrays."""
