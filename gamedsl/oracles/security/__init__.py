"""The attacker's answers to cover, and the defender's best deployments at given prices."""
