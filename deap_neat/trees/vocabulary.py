"""One or more primitive sets, read into a table with a row (a code) for each kind of node."""

import enum
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.trees.deap_types import Node, Pset
from deap_neat.trees.forest import offsets_of
from deap_neat.trees.pset_memo import memo_of

UNREACHABLE = 2**30  # the least depth of a tree that cannot be completed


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


class _Contents:
    """What a pset held when it was read, kept so that any edit to it is quickly noticed."""

    def __init__(self, pset: Pset, names: list[str]) -> None:
        self._pset = pset
        self._primitives = {type_: list(nodes) for type_, nodes in pset.primitives.items()}
        self._terminals = {type_: list(nodes) for type_, nodes in pset.terminals.items()}
        self._arguments = list(pset.arguments)
        self._names = names
        self._meanings = list(map(pset.context.get, names))

    def is_current(self) -> bool:
        pset = self._pset
        return (
            pset.primitives == self._primitives
            and pset.terminals == self._terminals
            and pset.arguments == self._arguments
            and all(map(operator.is_, map(pset.context.get, self._names), self._meanings))
        )


class Vocabulary:
    """Get instances from `vocabulary_of`, and do not modify them.

    Codes depend only on the order in which the psets were filled, so they are the same in every
    process. The arrays are indexed by code. Types are numbered too, and each pset has its own.
    """

    def __init__(self, psets: tuple[Pset, ...]) -> None:
        self.psets = psets
        #: See `kept_on_vocabulary`.
        self.derived: dict[Hashable, Any] = {}
        self.scopes = [psets.index(pset) for pset in psets]
        distinct_scopes = sorted(set(self.scopes))
        self.entries = [entry for scope in distinct_scopes for entry in self._read(scope)]
        self._contents = [self._contents_of(scope) for scope in distinct_scopes]
        self._by_key: dict[Hashable, int] = {}
        for code, entry in enumerate(self.entries):
            self._by_key.setdefault(_key(entry), code)

        self.kinds = np.array([entry.kind for entry in self.entries], np.int64)
        self.arities = np.array([len(entry.args) for entry in self.entries], np.int64)
        #: Equal for codes that take the same argument types.
        self.signatures = labels([entry.args for entry in self.entries])
        self.holds_value = self.kinds >= Kind.LITERAL
        self.is_ephemeral = self.kinds == Kind.EPHEMERAL
        self.addresses = np.array([id(entry.node) for entry in self.entries], np.int64)
        self.has_adfs = Kind.ADF in self.kinds

        types = [(entry.scope, entry.ret) for entry in self.entries if entry.node is None]
        numbers = {key: number for number, key in enumerate(types)}
        self.root_type = numbers[0, psets[0].ret]
        self.returns = np.array([numbers[e.scope, e.ret] for e in self.entries], np.int64)
        #: A code's argument types are arg_types[arg_offsets[code]:arg_offsets[code + 1]].
        self.arg_offsets = offsets_of(self.arities)
        self.arg_types = np.array([numbers[e.scope, t] for e in self.entries for t in e.args], int)
        #: For each type, the codes that may be generated where it is expected.
        self.choices = self._choices(types)
        #: The depth of the shallowest whole tree with each code at its root.
        self.min_depths = self._min_depths()

    def __reduce__(self) -> tuple[Any, ...]:
        return vocabulary_of, (self.psets,)

    def is_current(self) -> bool:
        """Whether the psets are still as they were read."""
        for contents in self._contents:  # noqa: SIM110 (every call of an operator runs this)
            if not contents.is_current():
                return False
        return True

    def _read(self, scope: int) -> list[Entry]:
        """A node that is only in `pset.mapping` is never generated, but trees may still hold it."""
        pset = self.psets[scope]
        groups = [*pset.terminals.values(), *pset.primitives.values(), pset.mapping.values()]
        nodes = {id(node): node for group in groups for node in group}
        arguments = {name: index for index, name in enumerate(pset.arguments)}
        entries = [self._entry(node, scope, arguments) for node in nodes.values()]
        types = [pset.ret, *(type_ for entry in entries for type_ in (entry.ret, *entry.args))]
        literals = [Entry(Kind.LITERAL, "", None, scope, (), t) for t in dict.fromkeys(types)]
        return entries + literals

    def _entry(self, node: Node, scope: int, arguments: dict[str, int]) -> Entry:
        context = self.psets[scope].context
        if isinstance(node, type):
            return Entry(Kind.EPHEMERAL, node.name, node, scope, (), node.ret)  # type: ignore[attr-defined]
        if isinstance(node, gp.Primitive):
            args = tuple(node.args)
            adfs = {other.name: k for k, other in enumerate(self.psets) if k > scope}
            if node.name in adfs or node.name not in context:
                return Entry(Kind.ADF, node.name, node, scope, args, node.ret, adfs.get(node.name))
            return Entry(Kind.FUNCTION, node.name, node, scope, args, node.ret, context[node.name])
        if node.conv_fct is not str:
            return Entry(Kind.LITERAL, node.name, node, scope, (), node.ret)
        if node.value in arguments:
            return Entry(
                Kind.ARGUMENT, node.value, node, scope, (), node.ret, arguments[node.value]
            )
        return Entry(Kind.NAMED, node.value, node, scope, (), node.ret, context[node.value])

    def _contents_of(self, scope: int) -> _Contents:
        """ADFs are not watched: `gp.compileADF` puts each individual's own in the context."""
        names = [
            entry.name
            for entry in self.entries
            if entry.scope == scope
            and (entry.kind in (Kind.FUNCTION, Kind.NAMED) or _is_undefined(entry))
        ]
        return _Contents(self.psets[scope], names)

    def _choices(self, types: list[tuple[int, type]]) -> list[list[int]]:
        codes = {(entry.scope, id(entry.node)): code for code, entry in enumerate(self.entries)}
        choices = []
        for scope, type_ in types:
            pset = self.psets[scope]
            nodes = [*pset.terminals.get(type_, ()), *pset.primitives.get(type_, ())]
            if not nodes:  # DEAP lists subclasses' nodes only under the types that some node names
                groups = *pset.terminals.values(), *pset.primitives.values()
                everything = {id(node): node for group in groups for node in group}.values()
                nodes = [node for node in everything if issubclass(node.ret, type_)]
            choices.append([codes[scope, id(node)] for node in nodes])
        return choices

    def _min_depths(self) -> Array:
        depths = np.full(len(self.entries), UNREACHABLE)
        for _ in range(len(self.choices) + 1):  # each round settles at least one more type
            by_type = np.array([depths[codes].min(initial=UNREACHABLE) for codes in self.choices])
            for code in range(len(self.entries)):
                args = self.arg_types[self.arg_offsets[code] : self.arg_offsets[code + 1]]
                depths[code] = min(1 + by_type[args].max(initial=0), UNREACHABLE)
        return depths

    def code_of(self, node: Node, scope: int) -> int:
        """The code of a node that is not one of the pset's own objects.

        That is a copy that was unpickled, or a literal made by `from_string`.
        """
        key: Hashable
        if isinstance(node, gp.Primitive):
            name = node.name
            key = scope, name, tuple(node.args), node.ret
        elif not isinstance(node, gp.Terminal):
            raise TypeError(f"a tree holds {node!r}, which is not a DEAP primitive or terminal")
        elif isinstance(type(node), gp.MetaEphemeral):
            name = node.name
            key = scope, "ephemeral", name
        elif node.conv_fct is str:
            name = node.value
            key = scope, "symbol", name
        else:
            of_the_root_type = self._by_key[scope, "literal", self.psets[scope].ret]
            return self._by_key.get((scope, "literal", node.ret), of_the_root_type)
        if key not in self._by_key:
            raise ValueError(
                f"node {name!r} (arity {node.arity}) is not in the primitive set "
                f"{self.psets[scope].name!r}; was the tree built from another one?"
            )
        code = self._by_key[key]
        if isinstance(node, gp.Primitive) and node.seq != self.entries[code].node.seq:
            raise ValueError(f"node {name!r} has another `seq` than the primitive set's own")
        return code

    def node(self, code: int, value: Any = None) -> Node:
        """A node object for a code, with `value` if it is one that holds a value."""
        entry = self.entries[code]
        if entry.kind == Kind.EPHEMERAL:
            node = entry.node.__new__(entry.node)  # its constructor would draw a value
            node.value = value
            return node
        if entry.kind == Kind.LITERAL and (entry.node is None or entry.node.value != value):
            return gp.Terminal(value, False, entry.ret)
        return entry.node


def _is_undefined(entry: Entry) -> bool:
    """Whether it is a call of something that neither the context nor a later pset defines."""
    return entry.kind == Kind.ADF and entry.meaning is None


def _key(entry: Entry) -> Hashable:
    """What `Vocabulary.code_of` knows an entry by."""
    if entry.kind in (Kind.FUNCTION, Kind.ADF):
        return entry.scope, entry.name, entry.args, entry.ret
    if entry.kind == Kind.LITERAL:
        return (entry.scope, "literal", entry.ret) if entry.node is None else None
    return entry.scope, "ephemeral" if entry.kind == Kind.EPHEMERAL else "symbol", entry.name


def labels(keys: Sequence[Hashable]) -> Array:
    """Small integers that are equal where the keys are."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def vocabulary_of(pset: Pset) -> Vocabulary:
    """The table for a pset as it is now, or for a list with one pset per tree."""
    if isinstance(pset, gp.PrimitiveSetTyped):
        psets: tuple[Pset, ...] = (pset,)
    elif isinstance(pset, list | tuple) and _are_psets(pset):
        psets = tuple(pset)
    else:
        raise TypeError(f"expected a DEAP primitive set or a list of them, got {pset!r}")
    memo = memo_of(psets[0])
    key = Vocabulary, psets
    latest: Vocabulary | None = memo.get(key)
    if latest is None or not latest.is_current():
        latest = memo[key] = Vocabulary(psets)
    return latest


def _are_psets(things: Sequence[Any]) -> bool:
    return len(things) > 0 and all(isinstance(each, gp.PrimitiveSetTyped) for each in things)


def kept_on_vocabulary[Derive: Callable[..., Any]](compute: Derive) -> Derive:
    """Like `functools.cache`, for a function of a vocabulary and of further hashable arguments.
    Its results are freed with the vocabulary."""

    @functools.wraps(compute)
    def kept(vocabulary: Vocabulary, *arguments: Hashable) -> Any:
        key = compute, arguments
        if key not in vocabulary.derived:
            vocabulary.derived[key] = compute(vocabulary, *arguments)
        return vocabulary.derived[key]

    return cast(Derive, kept)
