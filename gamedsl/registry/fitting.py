"""Methods for learning a model's unknowns."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
