"""Games as layers of a PyTorch network. PyTorch comes with the extra `deep`."""

from gamedsl.diagnostics.extras import require_extra

require_extra("deep", "gamedsl.torch", "torch")

from gamedsl.torch.layer import QRELayer  # noqa: E402

__all__ = ["QRELayer"]
