"""The demo's bot process: `nodgate run`, with its settings from the demo instead of `.env`."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from nodgate.server.process import run_server
from nodgate.settings import Settings
from store.errors import NodgateError


class DemoSettings(Settings):
    """Reads no variable, so that nothing can point the demo at a real workspace or Redis."""

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)


def main(settings: str, problem_file: str) -> None:
    threading.Thread(target=_end_with_the_demo, daemon=True).start()
    try:
        run_server(DemoSettings(**json.loads(settings)))
    except NodgateError as error:
        Path(problem_file).write_text(str(error), "utf-8")
        sys.exit(1)


def _end_with_the_demo() -> None:
    os.read(0, 1)  # The demo writes nothing, so this returns when the demo is gone.
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
