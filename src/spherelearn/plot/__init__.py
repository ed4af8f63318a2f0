"""Pictures. Each function draws on the matplotlib axes `ax` (new ones by default) and returns them.

The first layer on some axes chooses the view; later layers reuse it, and the classes' colours.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
