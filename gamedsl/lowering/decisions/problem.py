"""A `problem` as a space of decisions whose one output is its objective."""

from gamedsl.forms.decisions import DecisionSpace
from gamedsl.ir.models import Problem
from gamedsl.lowering.decisions.batch import Batch
from gamedsl.lowering.decisions.space import decision_space


def lower_problem(model: Problem) -> DecisionSpace:
    return decision_space(model.decisions, model.always, [(model.objective, Batch({}))])
