"""What a DEAP script calls: operators on lists of individuals, algorithms and maps."""
