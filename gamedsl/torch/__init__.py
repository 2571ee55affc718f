"""Games as layers of a PyTorch network. PyTorch comes with the extra `deep`."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("gamedsl.torch needs PyTorch: pip install 'gamedsl[deep]'", name="torch")

from gamedsl.torch.layer import QRELayer

__all__ = ["QRELayer"]
