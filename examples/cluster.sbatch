#!/bin/bash
# A script on a worker for each CPU of a SLURM job. From an environment that has deap_neat:
#
#     sbatch cluster.sbatch scoop_islands.py --islands 64
#
# The launcher finds the job's hosts itself, and reaches them with ssh. Do not put srun before it.

#SBATCH --job-name=deap_neat
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=16
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00

# With `#SBATCH --signal=B:USR1@300`, the script gets SIGUSR1 five minutes before the time is up.
# It must handle that signal, or it ends there.

# ssh passes on no environment. If Python needs `module load`, put that in a file, and name the
# file with --prolog.
exec python -m deap_neat.launch --verbose "$@"
