"""Runs at each start of Python in a sandbox. The libraries come last, so that a person's own win."""

import os
import sys

here = os.path.dirname(__file__)
libraries = os.path.join(here, "python{}.{}".format(*sys.version_info))
if sys.prefix == sys.base_prefix and os.path.isdir(libraries):  # a virtual environment stays bare
    sys.path.append(libraries)
    os.environ.setdefault("MATPLOTLIBRC", here)
    os.environ.setdefault("FONTS", os.path.join(libraries, "matplotlib/mpl-data/fonts/ttf"))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each thread's buffers count against the memory limit
