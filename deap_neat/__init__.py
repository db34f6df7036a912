"""Bloat control (neat-GP) and vectorised evaluation for genetic programming with DEAP."""

from deap_neat import lanes, primitives, problems
from deap_neat.compiling.function import compile
from deap_neat.distributed.independent_runs import scoop_runs
from deap_neat.evaluation.bits import BitSlicedEvaluator
from deap_neat.evaluation.numeric import NumericEvaluator
from deap_neat.evaluation.words import WordEvaluator
from deap_neat.export.circuits import to_blif, to_verilog
from deap_neat.export.simplify import simplify
from deap_neat.export.specification import Specification
from deap_neat.export.symbolic import to_latex, to_sympy
from deap_neat.export.text import to_infix, to_numpy
from deap_neat.json_files.trees import load_tree, save_tree
from deap_neat.toolbox.algorithms import eaNeat
from deap_neat.toolbox.equalisation import eaFlatOE
from deap_neat.toolbox.gate_tuning import tuneGates
from deap_neat.toolbox.genetic import cxMixed, cxNeat, cxSubtree, distance, genNeat, mutSubtree
from deap_neat.toolbox.islands import eaIslands
from deap_neat.toolbox.maps import batch_map, scoop_map
from deap_neat.toolbox.operators import limitDepth
from deap_neat.toolbox.register import register
from deap_neat.toolbox.selection import selLexicase
from deap_neat.toolbox.tuning import tuneConstants
from deap_neat.truth_tables.truth_table import TruthTable

__all__ = [
    "BitSlicedEvaluator",
    "NumericEvaluator",
    "Specification",
    "TruthTable",
    "WordEvaluator",
    "batch_map",
    "compile",
    "cxMixed",
    "cxNeat",
    "cxSubtree",
    "distance",
    "eaFlatOE",
    "eaIslands",
    "eaNeat",
    "genNeat",
    "lanes",
    "limitDepth",
    "load_tree",
    "mutSubtree",
    "primitives",
    "problems",
    "register",
    "save_tree",
    "scoop_map",
    "scoop_runs",
    "selLexicase",
    "simplify",
    "to_blif",
    "to_infix",
    "to_latex",
    "to_numpy",
    "to_sympy",
    "to_verilog",
    "tuneConstants",
    "tuneGates",
]
