"""Draws the findings of docs/interactive.md: python examples/interactive_findings.py FOLDER"""

import sys
from pathlib import Path

import numpy as np

import gamedsl
from gamedsl.plots.canvas import COLORS, canvas

HERE = Path(__file__).parent


def tiger_company(points=21, horizons=(2, 3, 4)):
    wary, beliefs = gamedsl.load(HERE / "tiger_company.game").Wary, np.linspace(0, 1, points)
    title = "The value of i's belief, beside an agent who plans as if alone"
    figure, panels = canvas(title, columns=3, size=(11, 3.6), sharey=True)
    for axes, (name, regard) in zip(panels, {"neutral": 0, "friend": 0.5, "enemy": -0.5}.items()):
        for color, horizon in enumerate(horizons):
            for informed, style, who in ((0, "-", "j knows nothing"), (1, "--", "j is informed")):
                models = [wary(p=p, informed=informed, regard=regard) for p in beliefs]
                values = [gamedsl.plan(model, horizon=horizon).value for model in models]
                axes.plot(beliefs, values, style, color=COLORS[color], label=f"{horizon} steps, {who}")
        axes.set(title=name, xlabel="i's chance that the tiger is left")
    panels[0].set_ylabel("value")
    panels[-1].legend(frameon=False, fontsize=7, loc="upper center")
    return figure


def other_as_noise(horizons=range(3, 10), runs=200_000):
    file = gamedsl.load(HERE / "other_as_noise.game")
    figure, axes = canvas("Modelling the other agent pays")
    for name, belief in {"i models j as a planner": file.Wary(informed=0), "i takes j for noise": file.Naive}.items():
        seats = [belief, file.Alone]
        plays = [gamedsl.simulate(file.TwoTigers, seats, horizon=h, runs=runs, seed=1) for h in horizons]
        axes.errorbar(horizons, [p.value for p in plays], [2 * p.error for p in plays], marker="o", label=name)
    axes.set(xlabel="horizon", ylabel="i's return beside the real j")
    axes.legend(frameon=False)
    return figure


def maintenance(horizons=range(1, 15)):
    file = gamedsl.parse("import std.maintenance")
    figure, axes = canvas("A shared machine")
    for name, belief in {"alone": file.New, "with a partner": file.Partner, "at level 2": file.Foreman}.items():
        axes.plot(horizons, [gamedsl.plan(belief, horizon=h).value / h for h in horizons], marker="o", label=name)
    axes.set(xlabel="horizon", ylabel="reward per step")
    axes.legend(frameon=False)
    return figure


def following(**params):
    return gamedsl.plan(gamedsl.parse("import std.follow_leader").Follower(**params), horizon=4).plot()


def sampling(particles=(10, 30, 100, 300, 1000, 3000), branches=(1, 2, 3, 4), seeds=5, horizon=8):
    tigers, machine = gamedsl.parse("import std.two_tigers"), gamedsl.parse("import std.maintenance")
    beliefs = {
        "tiger, level 1": tigers.Unsure,
        "tiger, level 2": tigers.Shrewd,
        "machine, level 1": machine.Partner,
        "machine, level 2": machine.Foreman,
    }
    figure, panels = canvas(f"Sampled plans of {horizon} steps; dashes are exact", 2, 2, (9, 6), sharex="col")
    for color, (name, belief) in enumerate(beliefs.items()):
        exact = gamedsl.plan(belief, horizon=horizon)
        for (quality, time), (argument, sizes) in zip(panels.T, {"particles": particles, "branches": branches}.items()):
            worth, seconds = np.transpose([measured(belief, horizon, seeds, {argument: size}) for size in sizes])
            for axes, sampled, truth in ((quality, worth, exact.value), (time, seconds, exact.seconds)):
                axes.plot(sizes, sampled, marker="o", color=COLORS[color], label=name)
                axes.axhline(truth, color=COLORS[color], linestyle="--", linewidth=1)
            time.set(xlabel=argument, yscale="log")
    panels[0, 0].set(xscale="log", ylabel="what the plan is really worth")
    panels[1, 0].set_ylabel("seconds for 8 searches")
    panels[1, 1].set_xticks(branches)
    panels[0, 1].legend(frameon=False, fontsize=8)
    return figure


def measured(belief, horizon, seeds, draws):
    plans = [gamedsl.plan(belief, horizon=horizon, seed=seed, compare=True, **draws) for seed in range(seeds)]
    return np.mean([plan.worth for plan in plans]), gamedsl.plan(belief, horizon=horizon, seed=0, **draws).seconds


def grain_of_truth():
    figure, axes = canvas("Forecasts converge where the prior has a grain of truth")
    names = ["a grain of truth", "none", "none, and it rules out what happens"]
    for name, result in zip(names, gamedsl.load(HERE / "grain_of_truth.game").solve()):
        axes.plot(range(1, result.horizon + 1), result.distances["keeper"], label=name)
    axes.set(xlabel="step", ylabel="distance of forecast from truth", ylim=(0, 1))
    axes.legend(frameon=False, loc=(0.35, 0.6))
    return figure


FINDINGS = {
    "tiger_company": tiger_company,
    "other_as_noise": other_as_noise,
    "shared_machine": maintenance,
    "follow_always": lambda: following(stays=1, accuracy=0.99),
    "follow_if_sure": following,
    "sampled_plans": sampling,
    "grain_of_truth": grain_of_truth,
}

if __name__ == "__main__":
    for name in sys.argv[2:] or FINDINGS:
        FINDINGS[name]().savefig(Path(sys.argv[1], f"{name}.png"), dpi=80)
