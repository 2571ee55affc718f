"""Gambit's .nfg and .efg files, written from forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gamedsl.forms.normal import NormalForm
from gamedsl.forms.rational import fraction
from gamedsl.forms.sparse import offsets
from gamedsl.forms.tree import CHANCE, LEAF, GameTree


def nfg_text(form: NormalForm, title: str = "") -> str:
    """The first player's action changes fastest."""
    cells = form.payoffs.T.reshape(-1, len(form.players))
    head = [f"NFG 1 R {_quoted(title)} {_names(form.players)}", _braced(map(_names, form.actions)), '""', ""]
    return "\n".join([*head, *(" ".join(map(_number, cell)) for cell in cells.tolist()), ""])


def efg_text(tree: GameTree, title: str = "") -> str:
    """Nodes come in depth-first order, and each leaf has an outcome of its own."""
    children = (1 + np.lexsort((tree.move[1:], tree.parent[1:]))).tolist()
    firsts = offsets(np.bincount(tree.parent[1:], minlength=len(tree.parent))).tolist()
    payoffs = dict(zip(tree.leaves.tolist(), tree.payoffs.T.tolist()))
    decisions, kinds, outcomes = _decisions(tree), tree.infoset.tolist(), list(tree.outcomes)
    lines, pending, draws, leaves = [f"EFG 2 R {_quoted(title)} {_names(tree.players)}", '""', ""], [0], 0, 0
    while pending:
        node = pending.pop()
        below = children[firsts[node] : firsts[node + 1]]
        pending += reversed(below)
        if kinds[node] == LEAF:
            leaves += 1
            lines.append(f't "" {leaves} "" {{ {", ".join(map(_number, payoffs[node]))} }}')
        elif kinds[node] == CHANCE:
            draws += 1
            drawn = [outcomes[move] for move in tree.move[below].tolist()]
            chances = [fraction(chance) for chance in tree.chance[below].tolist()]
            total = sum(chances)  # Gambit wants exactly 1, which rounded chances may miss
            edges = (f"{_quoted(value)} {chance / total}" for (_, value), chance in zip(drawn, chances))
            lines.append(f'c "" {draws} "" {_braced(edges)} 0')
        else:
            lines.append(decisions[kinds[node]])
    return "\n".join([*lines, ""])


def _decisions(tree: GameTree) -> list[str]:
    """The line of a node in each information set."""
    counts, lines = [0] * len(tree.players), []
    for player, name, actions in zip(tree.infosets.player.tolist(), tree.infosets.names, tree.infosets.actions):
        counts[player] += 1
        lines.append(f'p "" {player + 1} {counts[player]} {_quoted(name)} {_names(actions)} 0')
    return lines


def _number(number: Any) -> str:
    return str(fraction(number))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _braced(items: Iterable[str]) -> str:
    return "{ " + " ".join(items) + " }"


def _names(names: Iterable[str]) -> str:
    return _braced(map(_quoted, names))
