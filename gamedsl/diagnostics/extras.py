"""What a user is told when a feature needs libraries that are not installed."""

from importlib import import_module
from pathlib import Path

from gamedsl.diagnostics.errors import ModelError


class MissingExtra(ModelError, ImportError):
    pass


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Imports the `modules`, which the `extra` installs and the `feature` needs."""
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            clone = Path(__file__).parents[2]
            if (clone / "pyproject.toml").exists():
                hint = f'install it with: pip install -e "{clone}[{extra}]"'
            else:
                hint = f'install it from your clone of gamedsl: pip install ".[{extra}]"'
            missing = MissingExtra(f"{feature} needs {module.split('.')[0]}, of the extra gamedsl[{extra}]", hint=hint)
            missing.name = error.name
            raise missing from None
