"""Experts' scores for the targets: given one by one, or as a filled-in sheet of `survey` with its groups."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gamedsl.diagnostics import ModelError, did_you_mean
from gamedsl.ir.conversion import member_labels
from gamedsl.ir.models import Security
from gamedsl.ir.values import label
from gamedsl.queries.fitting.observations import EMPTY
from gamedsl.queries.fitting.patrols import key_names, targets_of
from gamedsl.queries.fitting.sources import observations_of
from gamedsl.queries.result import Result


def expert_scores(script: Security, scores: Any, groups: Any) -> np.ndarray | None:
    """A score for each target, NaN where there is none."""
    if scores is None:
        if groups is not None:
            raise ModelError("`groups` needs `scores`, the sheet on which they were scored")
        return None
    targets = member_labels(script.targets, np.arange(script.targets.size))
    if groups is not None:
        sheet = _sheet(scores)
        listed: Any = [sheet.get(group) for group in _groups(script, targets, groups)]
    elif isinstance(scores, Mapping):
        named = {label(target): score for target, score in scores.items()}
        for target in sorted(named.keys() - set(targets)):
            raise ModelError(f"`scores` names `{target}`, which is no target", hint=did_you_mean(target, targets))
        listed = [named.get(target) for target in targets]
    else:
        listed = np.array(scores, object).ravel().tolist()
    if len(listed) != len(targets) or not all(score is None or isinstance(score, Real) for score in listed):
        hint = "or give the sheet that `survey` wrote, together with its `groups=`"
        raise ModelError(f"`scores` must be an array of {len(targets):,} numbers, one for each target", hint=hint)
    values = np.array(listed, float)
    if np.isnan(values).all() or np.isinf(values).any():
        raise ModelError("`scores` needs finite scores for some targets", hint="fill in the column `score`")
    return values


def _sheet(source: Any) -> dict[str, float]:
    sheet = observations_of(source, ["group", "score"])
    names, column = sheet.require("group", "the number of each group"), sheet.require("score", "the experts' scores")
    group, score = sheet.filled(names), sheet.coded(column)
    sheet.check(names, np.bincount(group.codes)[group.codes] == 1, "on one row only")
    numeric = np.array([*(isinstance(value, Real) for value in score.values), True])
    sheet.check(column, numeric[score.codes], "a number, or empty")
    return {group.labels[g]: score.values[s] for g, s in zip(group.codes, score.codes) if s != EMPTY}


def _groups(script: Security, targets: list[str], source: Any) -> list[str]:
    if isinstance(source, Result):
        if source.query != "survey":
            raise ModelError(f"`groups` takes a result of `survey` or its groups.csv, not a result of `{source.query}`")
        return [str(source.groups.get(target)) for target in targets]
    table = observations_of(source, ["group", *key_names(script)])
    group, names = table.filled(table.require("group", "each target's group")), np.full(len(targets), "", object)
    names[targets_of(script, table)] = np.array(group.labels, object)[group.codes]
    return names.tolist()
