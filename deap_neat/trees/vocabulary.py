"""One or more primitive sets, read into a table with a row (a code) for each kind of node."""

import enum
import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp

from deap_neat.trees.forest import offsets_of

Pset = Any  # DEAP has no type annotations
Node = Any
Individual = Any

UNREACHABLE = 2**30


class Kind(enum.IntEnum):
    FUNCTION = 0
    ADF = 1
    ARGUMENT = 2
    NAMED = 3  # a terminal that stands for an object in pset.context
    LITERAL = 4  # a terminal that holds its value
    EPHEMERAL = 5


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    name: str
    node: Node  # the class of an ephemeral; None for literals that the pset does not list
    scope: int  # which pset it belongs to
    args: tuple[type, ...]
    ret: type
    meaning: Any = None  # a function, a named object, an argument's index or an ADF's position


class Vocabulary:
    """Codes depend only on the order in which the psets were filled, so they are the same in
    every process. Get instances from `vocabulary_of`, and do not modify them."""

    def __init__(self, psets: tuple[Pset, ...]) -> None:
        self.psets = psets
        self.scopes = [psets.index(pset) for pset in psets]
        self.entries = [entry for scope in sorted(set(self.scopes)) for entry in self._read(scope)]
        self._by_key = {_key(e): code for code, e in reversed(list(enumerate(self.entries)))}
        self.kinds = np.array([entry.kind for entry in self.entries], np.int64)
        self.arities = np.array([len(entry.args) for entry in self.entries], np.int64)
        self.signatures = labels([entry.args for entry in self.entries])
        self.holds_value = self.kinds >= Kind.LITERAL
        self.is_ephemeral = self.kinds == Kind.EPHEMERAL
        self.addresses = np.array([id(entry.node) for entry in self.entries], np.int64)
        self.has_adfs = Kind.ADF in self.kinds
        self._tabulate_types()

    def __reduce__(self) -> tuple[Any, ...]:
        return vocabulary_of, (self.psets,)

    def _read(self, scope: int) -> list[Entry]:
        pset = self.psets[scope]
        groups = [*pset.terminals.values(), *pset.primitives.values()]
        nodes = {id(node): node for group in groups for node in group}
        arguments = {name: index for index, name in enumerate(pset.arguments)}
        adfs = {other.name: k for k, other in enumerate(self.psets) if k > scope}
        entries = []
        for node in nodes.values():
            name, args, meaning = node.name, (), None
            if isinstance(node, type):
                kind = Kind.EPHEMERAL
            elif isinstance(node, gp.Primitive):
                args = tuple(node.args)
                is_adf = name in adfs or name not in pset.context
                kind = Kind.ADF if is_adf else Kind.FUNCTION
                meaning = adfs.get(name) if is_adf else pset.context[name]
            elif node.conv_fct is not str:
                kind = Kind.LITERAL
            elif (name := node.value) in arguments:
                kind, meaning = Kind.ARGUMENT, arguments[name]
            else:
                kind, meaning = Kind.NAMED, pset.context[name]
            entries.append(Entry(kind, name, node, scope, args, node.ret, meaning))
        types = [pset.ret, *(t for entry in entries for t in (entry.ret, *entry.args))]
        return entries + [Entry(Kind.LITERAL, "", None, scope, (), t) for t in dict.fromkeys(types)]

    def _tabulate_types(self) -> None:
        """What typed variation needs. Each pset has types of its own."""
        types = [(e.scope, e.ret) for e in self.entries if e.node is None]
        number = {key: index for index, key in enumerate(types)}
        self.returns = np.array([number[e.scope, e.ret] for e in self.entries], np.int64)
        self.arg_offsets = offsets_of(self.arities)
        self.arg_types = np.array([number[e.scope, t] for e in self.entries for t in e.args], int)
        codes = {(e.scope, id(e.node)): code for code, e in enumerate(self.entries)}
        # choices[type]: the codes that may stand where that type is expected.
        self.choices = [
            [
                codes[scope, id(node)]
                for table in (self.psets[scope].terminals, self.psets[scope].primitives)
                for node in table.get(type_, ())
            ]
            for scope, type_ in types
        ]
        # min_depths[code]: the depth of the shallowest whole tree with that root.
        self.min_depths = np.full(len(self.entries), UNREACHABLE)
        for _ in range(len(types) + 1):
            best = np.array([self.min_depths[c].min(initial=UNREACHABLE) for c in self.choices])
            for code in range(len(self.entries)):
                args = self.arg_types[self.arg_offsets[code] : self.arg_offsets[code + 1]]
                self.min_depths[code] = min(1 + best[args].max(initial=0), UNREACHABLE)

    def code_of(self, node: Node, scope: int) -> int:
        """The code of a node that is not one of the pset's own objects: a copy that was
        unpickled, or a literal made by `from_string`."""
        key: Hashable = None
        if isinstance(node, gp.Primitive):
            key = scope, node.name, tuple(node.args), node.ret
        elif not isinstance(node, gp.Terminal):
            raise TypeError(f"a tree holds {node!r}, which is not a DEAP primitive or terminal")
        elif isinstance(type(node), gp.MetaEphemeral):
            key = scope, "ephemeral", node.name
        elif node.conv_fct is str:
            key = scope, "symbol", node.value
        else:
            key = scope, "literal", node.ret
            if key not in self._by_key:
                key = scope, "literal", self.psets[scope].ret
        if key not in self._by_key:
            name = node.value if key[1] == "symbol" else node.name
            raise ValueError(
                f"node {name!r} (arity {node.arity}) is not in the primitive set "
                f"{self.psets[scope].name!r}; was the tree built from another one?"
            )
        return self._by_key[key]

    def node(self, code: int, value: Any = None) -> Node:
        """A node object for a code, with `value` if it is one that holds a value."""
        entry = self.entries[code]
        if entry.kind == Kind.EPHEMERAL:
            node = entry.node.__new__(entry.node)
            node.value = value
            return node
        if entry.kind == Kind.LITERAL and (entry.node is None or entry.node.value != value):
            return gp.Terminal(value, False, entry.ret)
        return entry.node


def _key(entry: Entry) -> Hashable:
    if entry.kind in (Kind.FUNCTION, Kind.ADF):
        return entry.scope, entry.name, entry.args, entry.ret
    if entry.kind == Kind.LITERAL:
        return (entry.scope, "literal", entry.ret) if entry.node is None else None
    return entry.scope, "ephemeral" if entry.kind == Kind.EPHEMERAL else "symbol", entry.name


def labels(keys: Sequence[Hashable]) -> Any:
    """Small integers that are equal where the keys are."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def vocabulary_of(pset: Pset | Sequence[Pset]) -> Vocabulary:
    """The table for a pset as it is now, or for a list with one pset per tree."""
    psets = tuple(pset) if isinstance(pset, list | tuple) else (pset,)
    if not psets or not all(isinstance(each, gp.PrimitiveSetTyped) for each in psets):
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    return _cached(psets, *[(p.prims_count, p.terms_count, *p.arguments) for p in psets])


@functools.lru_cache(maxsize=32)
def _cached(psets: tuple[Pset, ...], *_contents: Hashable) -> Vocabulary:
    return Vocabulary(psets)
