"""The sample company in a scratch folder: its data, and the functions that its policy calls."""

import shutil
from pathlib import Path
from typing import Any

from nodgate.demo.ledger import Ledger
from nodgate.demo.repository import Repository
from nodgate.demo.services import Services
from store.errors import NodgateError

_MANAGERS = {"UMAYA": "UOMAR", "UOMAR": "UIDA"}
_GLUE = """\
from pathlib import Path

from nodgate.demo.agent import build
from nodgate.demo.company import Company, describe_expense, manager_of

company = Company(Path(__file__).parent)
agent = build(company)
describe_branch = company.describe_branch
describe_rollback = company.describe_rollback
"""


class Company:
    """The repository, the ledger and the services that the sample agent works on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repository = Repository(folder / "shop.git")
        self.ledger = Ledger(folder / "ledger.sqlite")
        self.services = Services(folder / "services.sqlite")
        self.agent = f"{folder / 'sample.py'}:agent"
        self.policy = folder / "approvals.yaml"

    def create(self) -> None:
        """Write the data, and an agent and a policy that the bot loads as it would anyone's."""
        if not shutil.which("git"):
            raise NodgateError("The demo's agent works on a git repository; install git first.")
        self.repository.create()
        self.ledger.create()
        self.services.create()
        (self.folder / "sample.py").write_text(_GLUE, "utf-8")
        shutil.copyfile(Path(__file__).with_name("approvals.yaml"), self.policy)

    def effects(self) -> dict[str, list[str]]:
        running = self.services.running().items()
        return {
            "Services in SQLite": [f"{name} v{number}" for name, number in running],
            "Branches in git": self.repository.names(),
            "Expenses in SQLite": [str(expense) for expense in self.ledger.expenses()],
        }

    def describe_branch(self, request: dict[str, Any]) -> dict[str, Any]:
        name = request["args"]["name"]
        branch = self.repository.branch(name)
        at_stake = f"{branch.unmerged}, which would be lost" if branch.unmerged else "none"
        return {
            "title": f"Delete branch {name}",
            "facts": {
                "Last commit": f"{branch.commit[:7]} {branch.subject}",
                "Unmerged commits": at_stake,
            },
            "fingerprint": branch.commit,
        }

    def describe_rollback(self, request: dict[str, Any]) -> dict[str, Any]:
        service = request["args"]["service"]
        current, previous = self.services.last_two(service)
        return {
            "title": f"Roll back {service} to v{previous.number}",
            "facts": {"Running now": str(current)},
            "fingerprint": str(current.number),
        }


def describe_expense(request: dict[str, Any]) -> dict[str, Any]:
    return {"title": "Repay {amount:,.2f} {currency} for {purpose}".format_map(request["args"])}


def manager_of(request: dict[str, Any]) -> str:
    return _MANAGERS.get(request["requester"], "UMAYA")
