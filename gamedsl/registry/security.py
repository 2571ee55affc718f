"""Methods for security games."""

from gamedsl.registry.rows import Method

METHODS: tuple[Method, ...] = ()
