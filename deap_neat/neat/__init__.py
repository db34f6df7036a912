"""The rules of neat-GP (Trujillo et al. 2016), each written once, over packed trees."""
