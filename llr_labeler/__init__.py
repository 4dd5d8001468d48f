"""Label a folder of images with as few key presses as possible."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `--help` does not import NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
