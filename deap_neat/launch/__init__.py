"""`python -m deap_neat.launch`: SCOOP on one machine or many, safely.

The launcher (`supervisor`) runs the broker, and starts an `agent` on each host. The agent starts
that host's workers (`worker`), and ends them when the launcher is gone.
"""
