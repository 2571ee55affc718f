"""The proof of subgame perfection: in no stage does anyone gain by deviating, given the play that follows it."""

from typing import Any

import numpy as np

from gamedsl.certificates.equilibrium import regrets
from gamedsl.forms.strategic import Profile, sequence_form
from gamedsl.forms.subgames import Subgames


def stage_gap(subgames: Subgames, profile: Profile) -> Any:
    """The largest gap of any stage, on the path of play or off it."""
    tree, values, chances = subgames.tree, subgames.leaf_values(), subgames.edge_chances(profile)
    for nodes in subgames.levels[:0:-1]:
        for own in values:
            np.add.at(own, tree.parent[nodes], own[nodes] * chances[nodes])
    choices = np.flatnonzero(subgames.is_single & (tree.infoset >= 0))
    below = subgames.children(choices)
    mover = tree.infosets.player[tree.infoset[tree.parent[below]]]
    gaps = [(values[mover, below] - values[mover, tree.parent[below]]).max(initial=0)]
    behaviours = np.concatenate(profile)
    for root in subgames.larger_stages(np.arange(len(tree.parent))):
        stage, infosets = subgames.stage(root, values)
        part = tuple(behaviours[actions] for actions in subgames.stage_actions(infosets))
        gaps.append(regrets(sequence_form(stage), part).gap)
    return max(gaps)
