"""An agent with one gated tool and one ungated, which remembers what they did."""

from agent_framework import Agent, tool

from tests.framework.cast import gated
from tests.support.models import ScriptedModel, call, script

PAY = script(call("pay", amount=5))


class Bank:
    def __init__(self):
        self.paid, self.looked = [], []

    def agent(self, model=None, **options):
        @gated
        def pay(amount: float, currency: str = "USD", memo: dict | None = None) -> str:
            """Send money."""
            self.paid.append(amount)
            return f"paid {amount:g}"

        @tool
        def look(account: str = "main") -> str:
            self.looked.append(account)
            return "balance 7"

        return Agent(model or ScriptedModel(), tools=[pay, look], **options)
