"""Conformal prediction as Bayesian quadrature.

Public names load on first use, so ``import bqcp`` costs next to nothing.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
