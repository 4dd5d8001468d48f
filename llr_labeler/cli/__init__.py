"""The command line. NumPy and Qt are imported only by the commands that need them."""

from llr_labeler.cli.commands import main

__all__ = ["main"]
