"""`python -m nodgate`."""

import sys
from os.path import dirname, realpath  # Not pathlib, which each hook would wait for.

# `python -m` puts the working folder first, where a user's bot.py would shadow our package.
_HOME = dirname(dirname(realpath(__file__)))
sys.path[:] = [entry for entry in sys.path if realpath(entry) != realpath(".")]
if _HOME not in sys.path:
    sys.path.insert(0, _HOME)

from nodgate.cli import main  # noqa: E402

main()
