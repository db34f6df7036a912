"""`python -m deap_neat.launch [flags] script.py [args]`."""

import os

from deap_neat.launch import arguments
from deap_neat.launch.hosts import LaunchError
from deap_neat.launch.supervisor import Launch, tell


def main() -> int:
    """Run the command line, and return the status to exit with."""
    try:
        return Launch(arguments.parse()).run()
    except LaunchError as error:
        tell(f"{error}.")
        return 1


if __name__ == "__main__":
    os._exit(main())  # the broker's thread still holds its sockets
