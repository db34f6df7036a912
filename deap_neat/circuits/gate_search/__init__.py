"""Local search on Boolean trees, in which popcounts score replacements without running the tree.

`search` is the way in. It takes a `walk` on each tree, and a step of that walk is:

1. `simulation` finds the cases on which a random node matters, and the values wanted there.
2. `window` packs some of those cases together, with the values of the operands on offer.
3. `candidates` scores each of the `templates` over those operands; or `parity` solves for an xor.
4. `simulation` checks the winner on every case, and the walk takes it or leaves it.

All that the search knows of the primitive set is in a `grammar`.
"""
