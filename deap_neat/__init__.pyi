from . import lanes, primitives, problems
from .accelerating.replacing import accelerate
from .circuits.netlists import to_blif, to_verilog
from .circuits.specification import Specification
from .circuits.tables.truth_table import TruthTable
from .circuits.tuning import tuneGates
from .compiling.function import compile, compileADF, explain
from .evaluation.bits import BitSlicedEvaluator
from .evaluation.numeric import NumericEvaluator
from .evaluation.words import WordEvaluator
from .export.simplify import simplify
from .export.symbolic import to_latex, to_sympy
from .export.text import to_infix, to_numpy
from .json_files.trees import load_tree, save_tree
from .toolbox.algorithms import eaNeat
from .toolbox.equalisation import eaFlatOE
from .toolbox.independent_runs import scoop_runs
from .toolbox.islands import eaIslands
from .toolbox.maps import batch_map, pool_map, scoop_map
from .toolbox.memo import memoize
from .toolbox.operators import limitDepth
from .toolbox.register import register
from .toolbox.selection import selLexicase
from .toolbox.single_operators import cxMixed, cxNeat, cxSubtree, distance, genNeat, mutSubtree
from .toolbox.tuning import tuneConstants

__all__ = [
    "BitSlicedEvaluator",
    "NumericEvaluator",
    "Specification",
    "TruthTable",
    "WordEvaluator",
    "accelerate",
    "batch_map",
    "compile",
    "compileADF",
    "cxMixed",
    "cxNeat",
    "cxSubtree",
    "distance",
    "eaFlatOE",
    "eaIslands",
    "eaNeat",
    "explain",
    "genNeat",
    "lanes",
    "limitDepth",
    "load_tree",
    "memoize",
    "mutSubtree",
    "pool_map",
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
