"""The sample agent: an ordinary Agent Framework agent with real tools."""

from typing import Annotated, Any, Literal

from agent_framework import Agent, tool
from pydantic import Field

from nodgate.demo.company import Company
from nodgate.demo.ledger import Expense
from nodgate.demo.model import RuleBasedClient
from nodgate.demo.repository import MAIN


def build(company: Company) -> Agent[Any]:
    repository, ledger, services = company.repository, company.ledger, company.services

    def standing(name: str) -> str:
        if name == MAIN:
            return "the default branch"
        return "not merged" if repository.unmerged(name) else "merged"

    @tool
    def list_branches() -> str:
        """List the branches, and say which are merged."""
        return "\n".join(f"- `{name}`: {standing(name)}" for name in repository.names())

    @tool
    def push_commit(name: str) -> str:
        """Add an empty commit to a branch."""
        repository.add_commit(name, "Work in progress")
        return f"Pushed {repository.branch(name).commit[:7]} to {name}."

    @tool(approval_mode="always_require")
    def delete_branch(name: str) -> str:
        """Delete a branch."""
        commit = repository.branch(name).commit
        repository.delete(name)
        return f"Deleted {name} (was {commit[:7]})."

    @tool
    def list_expenses() -> str:
        """List the expenses that were filed."""
        return "\n".join(f"- {expense}" for expense in ledger.expenses()) or "The ledger is empty."

    @tool(approval_mode="always_require")
    def submit_expense(
        purpose: Annotated[str, Field(min_length=1, description="What it was for")],
        amount: Annotated[float, Field(ge=0.01, le=1_000_000_000)],
        currency: Literal["EUR", "GBP", "USD"],
        iban: Annotated[str, Field(description="The account to repay")],
    ) -> str:
        """File an expense for repayment."""
        expense = Expense(round(amount * 100), currency, purpose, iban)
        return f"Filed expense {ledger.add(expense)}: {expense}."

    @tool
    def list_services() -> str:
        """List the services, with the release that each runs."""
        return "\n".join(f"- `{name}`: v{number}" for name, number in services.running().items())

    @tool(approval_mode="always_require")
    def roll_back(service: str, reason: str) -> str:
        """Put a service back on its previous release."""
        return f"Rolled {service} back to {services.roll_back(service, reason)}."

    return Agent(
        RuleBasedClient(),
        name="assistant",
        instructions="Look after the shop's git branches and services, and file expenses.",
        tools=[
            list_branches,
            push_commit,
            delete_branch,
            list_expenses,
            submit_expense,
            list_services,
            roll_back,
        ],
    )
