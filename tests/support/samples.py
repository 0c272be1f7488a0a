"""Policies and values that several stories share."""

from tests.support.world import call

EXPENSES = """
admins: [UADA]
rules:
  - {tool: pay, when: 'args.to == "mallory"', action: deny, reason: Not a supplier.}
  - {tool: pay, when: args.amount < 100, action: allow}
  - tool: pay
    when: args.amount > 1000
    stages:
      - approvers: {call: "hr.py:manager_of"}
      - approvers: "@finance"
  - {tool: pay, approvers: UBEN, edit: true, redact: iban}
"""
HR = 'def manager_of(request):\n    return {"UANA": "ben@example.com"}[request["requester"]]\n'
PREVIEW = """
from pathlib import Path

def describe(request):
    head = (Path(__file__).parent / "head").read_text()
    title = f"Delete {request['args']['name']}!"
    return {"title": title, "facts": {"Head": head}, "fingerprint": head}
"""
IBAN = "DE89370400440532013000"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def amounts(world):
    return [arguments["amount"] for _, arguments in world.effects]


def deletions(count):
    return " ".join(call("delete_branch", name=f"b{number}") for number in range(count))
