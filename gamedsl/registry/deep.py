"""Methods for learning with neural networks."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
