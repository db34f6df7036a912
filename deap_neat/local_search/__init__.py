"""Local search: fitting the constants of trees."""
