"""The demo's SQLite record of which release each service runs."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from store.errors import NodgateError

_RELEASES = (
    ("checkout", 17, "Accept gift cards"),
    ("checkout", 18, "Show delivery dates"),
    ("inventory", 41, "Reserve stock at checkout"),
    ("inventory", 42, "Cache stock counts"),
)


@dataclass(frozen=True)
class Release:
    number: int
    change: str

    def __str__(self) -> str:
        return f"v{self.number} ({self.change})"


class Services:
    """Each service runs its newest release that was not rolled back."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE releases (service, number, change, rolled_back_for)")
            database.executemany("INSERT INTO releases VALUES (?, ?, ?, NULL)", _RELEASES)

    def running(self) -> dict[str, int]:
        """The release number of each service."""
        query = "SELECT service, max(number) FROM releases WHERE rolled_back_for IS NULL GROUP BY 1"
        with closing(sqlite3.connect(self._path)) as database:
            return dict(database.execute(query))

    def last_two(self, service: str) -> tuple[Release, Release]:
        """The release that runs, and the one that a rollback would bring back."""
        query = (
            "SELECT number, change FROM releases WHERE service = ? AND rolled_back_for IS NULL "
            "ORDER BY number DESC"
        )
        with closing(sqlite3.connect(self._path)) as database:
            releases = [Release(*row) for row in database.execute(query, (service,))]
        if len(releases) < 2:
            raise NodgateError(f"There is no earlier release of {service}.")
        return releases[0], releases[1]

    def roll_back(self, service: str, reason: str) -> Release:
        """Withdraw the running release, and return the one that runs now."""
        current, previous = self.last_two(service)
        update = "UPDATE releases SET rolled_back_for = ? WHERE service = ? AND number = ?"
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute(update, (reason, service, current.number))
        return previous
