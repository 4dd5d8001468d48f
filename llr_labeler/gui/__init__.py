"""The Qt application: views and controllers over a project's services, with no numerics or SQL."""

import os

# Page modules are imported on worker threads. By default PySide initializes each class lazily, at
# its first use, which could then happen on two threads concurrently.
os.environ.setdefault("PYSIDE6_OPTION_LAZY", "0")
