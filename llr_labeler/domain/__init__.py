"""Records, the label snapshot and the edit rules. Nothing here performs I/O."""
