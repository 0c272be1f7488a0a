"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Agent = Annotated[
    str | None,
    typer.Argument(
        help="FILE.py:NAME or MODULE:NAME of an agent, or of a factory of an agent or a workflow.",
        show_default=False,
    ),
]
PolicyFile = Annotated[
    Path | None,
    typer.Option("--policy", metavar="FILE", help="The policy, if not approvals.yaml."),
]
RequestId = Annotated[str, typer.Argument(metavar="ID", callback=lambda id: id.strip().upper())]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
