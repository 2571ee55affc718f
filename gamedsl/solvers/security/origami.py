"""One kind of attacker against a plain budget, by sorting (ORIGAMI, Kiekintveld et al. 2009), for any signs."""

import numpy as np

from gamedsl.forms.security import Lottery, Plan, SecurityGame
from gamedsl.oracles.security.levels import Levels


def solve_origami(game: SecurityGame) -> Plan:
    levels = Levels(game)
    lowest, threat = levels.lowest()
    _, target, own = levels.best_lure(lowest)
    cover = levels.holding(max(lowest, levels.prize[target] - levels.drop[target] * own))
    cover[target] = own
    # Spare resources make the other targets less tempting still. On the attacked one they would drive the attacker off.
    room = np.where((levels.drop > 0) & (levels.defender.slope > 0), 1 - cover, 0)
    room[target] = 0
    if (spare := levels.resources - cover.sum()) > 1e-9 * levels.resources and room.any():
        cover += room * min(1, spare / room.sum())
    return Plan([Lottery(cover)], threat=threat)
