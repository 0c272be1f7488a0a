"""`python -m nodgate`."""

import sys
from pathlib import Path

# `python -m` puts the working folder first, where a user's bot.py would shadow our package.
_HOME = str(Path(__file__).resolve().parent.parent)
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd()]
if _HOME not in sys.path:
    sys.path.insert(0, _HOME)

from nodgate.cli import main  # noqa: E402

main()
