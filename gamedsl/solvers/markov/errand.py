from gamedsl.effort import Errand

__all__ = ["Errand"]
