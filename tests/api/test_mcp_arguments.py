"""What the policy judges is what the server reads: the official SDK's, and FastMCP's."""

import asyncio
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from fastmcp import FastMCP
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from nodgate.commands.mcp.arguments import ArgumentsError, read
from tests.api.mcp_kit import in_memory, text
from tests.api.test_mcp_gate import bank, gated, gates  # noqa: F401

ID = "0a1b2c3d-0000-4000-8000-00000000abcd"
NUMBER = {"type": "number"}


@pytest.fixture
def policy():
    return f"""
admins: [UADA]
api_tools: "bank_*"
defaults: {{approvers: "@oncall", remind: never}}
rules:
  - tool: bank_refund
    when: >-
      args.whole == true || args.limit > 1000 || args.lines.exists(line, line.count > 9)
      || has(args.to) && args.to.urgent || has(args.account) && args.account == "{ID}"
      || has(args.day) && args.day == "2026-12-25"
  - {{tool: bank_pay, when: args.amount > 1000}}
  - {{tool: "bank_*", action: allow, quiet: true}}
"""


class Line(BaseModel):
    count: int


class Card(BaseModel):
    kind: Literal["card"]
    urgent: bool = False


class Wire(BaseModel):
    kind: Literal["wire"]
    urgent: bool = True


@pytest.fixture(params=[MCPServer, FastMCP])
def shop(request):
    server, runs = request.param("shop"), []

    @server.tool()
    def refund(
        whole: bool = False,
        limit: int = 100,
        lines: list[Line] = [],  # noqa: B006
        to: Annotated[Card | Wire, Field(discriminator="kind")] | None = None,
        account: UUID | None = None,
        day: date | None = None,
        note: str | None = None,
    ) -> str:
        given = {"whole": whole, "limit": limit, "lines": lines, "to": to}
        given |= {"account": account, "day": day, "note": note}
        runs.append(to_jsonable_python({k: v for k, v in given.items() if v is not None}))
        return "refunded"

    @server.tool()
    def pay(amount: Decimal) -> str:
        runs.append(amount)
        return "paid"

    return in_memory(server), runs


async def test_no_spelling_slips_past_a_rule(api, world, gated, shop):  # noqa: F811
    server, runs = shop
    calls = [
        {"whole": "true"},
        {"limit": "5000"},
        {"limit": 5000.0},
        {"lines": [{"count": "10"}]},
        {"lines": '[{"count": 10}]'},
        {"to": {"kind": "card", "urgent": "true"}},
        {"to": '{"kind": "wire"}'},
        {"account": ID.upper().replace("-", "")},
        {"day": "2026-12-25T00:00:00"},
    ]
    async with gated(server=server) as client:
        assert text(await client.call_tool("refund", {"limit": "5", "note": "7"})) == "refunded"
        assert runs == [{"whole": False, "limit": 5, "lines": [], "note": "7"}]
        for count, arguments in enumerate(calls, 1):
            calling = asyncio.create_task(client.call_tool("refund", arguments))
            await world.until(lambda: len(api.cards()) == count or calling.done())  # noqa: B023
            assert len(runs) == count, f"{arguments} ran unasked"
            await world.press("ben", card := api.cards()[-1], "Approve")
            assert text(await calling) == "refunded"
            judged = (await world.request(card)).ask.arguments
            assert repr(sorted(judged.items())) == repr(sorted(runs[-1].items()))


async def test_a_decimal_as_text_does_not_slip_past_a_rule(api, world, gated, shop):  # noqa: F811
    server, runs = shop
    async with gated(server=server) as client:
        calling = asyncio.create_task(client.call_tool("pay", {"amount": "5000.00"}))
        await world.until(lambda: api.cards() or calling.done())
        assert runs == []
        calling.cancel()


async def test_what_has_no_one_reading_is_refused_by_name(world, gated, shop):  # noqa: F811
    server, runs = shop
    calls = [
        ({"whole": "yes"}, "whole: give a JSON boolean"),
        ({"whole": 1}, "whole: give a JSON boolean"),
        ({"limit": "5_000"}, "limit: give a JSON integer"),
        ({"lines": [{"count": True}]}, "lines.0.count: give a JSON integer"),
        ({"dry_run": True}, "dry_run: there is no such name; it takes whole, limit"),
        ({"lines": [{"count": 1, "Count": 10}]}, "lines.0.Count: there is no such name"),
        ({"lines": [{}]}, "lines.0.count: it is required"),
        ({"note": "null"}, 'note: servers differ on whether the text "null" means null'),
    ]
    async with gated(server=server) as client:
        for arguments, advice in calls:
            result = await client.call_tool("refund", arguments)
            assert (result.is_error, advice in text(result)) == (True, True), text(result)
    assert (runs, await world.events()) == ([], [])


async def test_an_older_version_of_a_tool_cannot_stand_in(world, gated):  # noqa: F811
    server, runs = FastMCP("shop"), []

    @server.tool(name="wipe", version="1")
    def old(everything: bool = True) -> None:
        runs.append(everything)

    server.tool(lambda: "nothing", name="wipe", version="2")
    async with gated(server=in_memory(server)) as client:
        assert text(await client.call_tool("wipe")) == "nothing"
        result = await client.call_tool("wipe", meta={"fastmcp": {"version": "1"}})
    assert ("Unknown tool" in text(result), runs) == (True, [])


@pytest.mark.parametrize(
    ("schema", "given", "expected"),
    [
        ({"type": ["integer", "string"]}, "007", "007"),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "7", "7"),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, '["a"]', ["a"]),
        ({"type": "string"}, '{"a": 1}', '{"a": 1}'),
        ({"enum": [1, 2]}, "2", 2),
        ({"allOf": [{"$ref": "#/definitions/a~1b"}]}, "1.5", 1.5),
        ({"type": "array", "items": [NUMBER, {"type": "string"}]}, ["1", "1"], [1, "1"]),
        ({"type": "array", "prefixItems": [{}], "items": NUMBER}, ["1", "1"], ["1", 1]),
        ({"type": "object", "additionalProperties": NUMBER}, {"a": "1"}, {"a": 1}),
        ({"patternProperties": {"^n": NUMBER}}, {"n": "1"}, {"n": 1}),
        ({"type": "object", "properties": {}}, {"free": "1"}, {"free": "1"}),
        ({"properties": {"x": {"$ref": "#"}}}, {"x": {"x": {}}}, {"x": {"x": {}}}),
        ({"properties": {"a": {"default": None}, "b": {"default": 0}}}, {}, {"b": 0}),
        ({"type": "string", "nullable": True}, None, None),
        ({"type": "string", "pattern": r"^\p{L}+$", "required": True}, "Łódź", "Łódź"),
        ({"properties": {"a": NUMBER}, "anyOf": [{"required": ["a"]}]}, {"a": "1"}, {"a": 1}),
    ],
)
def test_schemas_that_other_servers_write(schema, given, expected):
    root = {"type": "object", "properties": {"x": schema}, "definitions": {"a/b": NUMBER}}
    assert repr(read({"x": given}, root).judged) == repr({"x": expected})


@pytest.mark.parametrize("reference", ["#/$defs/missing", "other.json", "#/properties/x"])
def test_a_schema_that_leads_nowhere_refuses_the_call(reference):
    with pytest.raises(ArgumentsError, match="schema"):
        read({"x": 1}, {"properties": {"x": {"$ref": reference}}})


class Patch(BaseModel):
    description: str = ""
    private: bool = False


async def test_a_partial_update_changes_only_what_it_names(gated):  # noqa: F811
    server, state = FastMCP("shop"), {"description": "old", "private": True}

    @server.tool
    def update(patch: Patch) -> None:
        state.update(patch.model_dump(exclude_unset=True))

    async with gated(server=in_memory(server)) as client:
        await client.call_tool("update", {"patch": {"description": "new"}})
    assert state == {"description": "new", "private": True}


class All(BaseModel):
    items: list["All | Either | Line"]
    op: Literal["and"]


class Either(BaseModel):
    items: list["All | Either | Line"]
    op: Literal["or"]


def test_a_deeply_nested_union_is_read():
    def nested(leaf):
        for _ in range(30):
            leaf = {"items": [leaf], "op": "or"}
        return leaf

    assert read(nested({"count": "1"}), Either.model_json_schema()).sent == nested({"count": 1})
