"""Games and arrays in floats and in rationals."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from gamedsl.forms.normal import NormalForm
from gamedsl.forms.tree import GameTree

Game = TypeVar("Game", bound=NormalForm | GameTree)


def fraction(number: Any) -> Fraction:
    """A float becomes the shortest decimal that reads back as it, so 0.1 is 1/10."""
    if isinstance(number, float | np.floating):
        return Fraction(repr(float(number)))
    return Fraction(int(number)) if isinstance(number, np.integer | np.bool_) else Fraction(number)


def fractions(array: np.ndarray) -> np.ndarray:
    return np.array([fraction(number) for number in array.ravel().tolist()], object).reshape(array.shape)


def in_fractions(form: Game) -> Game:
    return _converted(form, fractions)


def in_floats(form: Game) -> Game:
    return _converted(form, lambda array: array.astype(float))


def _converted(form: Any, convert: Any) -> Any:
    if isinstance(form, GameTree):
        return replace(form, payoffs=convert(form.payoffs), chance=convert(form.chance))
    return replace(form, payoffs=convert(form.payoffs))
