"""Printing and counting what `nodgate check` finds."""

from collections.abc import Iterator
from contextlib import contextmanager

from store.errors import NodgateError
from store.findings import Finding


class Report:
    def __init__(self) -> None:
        self.errors = self.warnings = 0

    def ok(self, text: str) -> None:
        print(f"ok       {text}", flush=True)

    def note(self, text: str) -> None:
        print(f"note     {text}")

    def add(self, *findings: Finding) -> None:
        for finding in findings:
            self.errors += finding.fatal
            self.warnings += not finding.fatal
            print(
                f"{'ERROR  ' if finding.fatal else 'warning'}  {' '.join(finding.problem.split())}"
            )

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except NodgateError as error:
            self.add(Finding(str(error), fatal=True))
