"""The interval of a share, for the labelers' app and the evaluation alike."""

import math

Z = 1.96


def wilson_bounds(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval. A bootstrap of 5 wins in 5 would have no width."""
    middle = share + Z * Z / (2 * n)
    spread = Z * math.sqrt(share * (1 - share) / n + (Z / n / 2) ** 2)
    low, high = ((middle + sign * spread) / (1 + Z * Z / n) for sign in (-1, 1))
    return max(0.0, low), min(1.0, high)
