"""Plan, watch, fit, and plan again, against a simulated poacher whose weights the rangers do not know."""

from pathlib import Path

import numpy as np

import gamedsl

# Synthetic sites.
ANIMALS = np.array([9, 7, 6, 5, 8, 3, 4, 2])
KM = np.array([4.0, 1.5, 3.0, 0.5, 2.0, 1.0, 3.5, 2.5])


def poacher(cover):
    """The true chance of an attack on each site."""
    appeal = np.exp(-7 * cover + 0.2 * ANIMALS - 0.9 * KM)
    return appeal / appeal.sum()


def true_value(cover):
    return poacher(cover) @ (2 * cover - ANIMALS * (1 - cover))


def patrol(rounds=8, attacks=60, seed=1):
    """What each round's plan is really worth."""
    rng = np.random.default_rng(seed)
    model = gamedsl.load(Path(__file__).with_name("learn_attacker.game")).Suqr
    believed, log, values = model, [], []
    for number in range(1, rounds + 1):
        coverage = gamedsl.stackelberg(believed).coverage
        cover = np.array(list(coverage.values()))
        for site, count in zip(coverage, rng.multinomial(attacks, poacher(cover))):
            log.append({"round": number, "name": site, "cover": coverage[site], "attacks": count})
        values.append(true_value(cover))
        # One plan cannot show how the poacher answers cover, so that weight waits for a second.
        believed = gamedsl.fit(model, log, fixed=["w_cover"] if number == 1 else [])
        learned = ", ".join(f"{name} = {value:.2f}" for name, value in believed.parameters.items())
        print(f"round {number}: the plan was worth {values[-1]:.3f}; now {learned}")
    return values


if __name__ == "__main__":
    patrol()
