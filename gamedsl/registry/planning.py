"""Methods for planning in Markov models."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
