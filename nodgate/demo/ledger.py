"""The demo's SQLite ledger of expenses."""

import sqlite3
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Expense:
    cents: int
    currency: str
    purpose: str
    iban: str

    def __str__(self) -> str:
        return f"{self.cents / 100:,.2f} {self.currency} for {self.purpose}"


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE expenses (cents, currency, purpose, iban)")

    def add(self, expense: Expense) -> int | None:
        """Returns the expense's number."""
        with closing(sqlite3.connect(self._path)) as database, database:
            insert = "INSERT INTO expenses VALUES (?, ?, ?, ?)"
            return database.execute(insert, astuple(expense)).lastrowid

    def expenses(self) -> list[Expense]:
        with closing(sqlite3.connect(self._path)) as database:
            rows = database.execute("SELECT * FROM expenses ORDER BY rowid")
            return [Expense(*row) for row in rows]
