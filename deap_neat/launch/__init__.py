"""`python -m deap_neat.launch -n N script.py [args]`: SCOOP on one machine, safely."""
