"""The main job, played in the terminal and checked against git and SQLite."""

import asyncio
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from nodgate.demo import coding, incident
from nodgate.demo.ledger import Expense
from nodgate.demo.phrases import ACCOUNT_ON_FILE
from nodgate.demo.scene import Scene
from nodgate.sandbox import Message, SandboxError
from store.errors import NodgateError
from store.lanes import is_at_rest

PATIENCE = timedelta(minutes=1)
WIDTH = 88


class Tour:
    """Acts as the demo's people, prints what they see, and checks what the tools did."""

    def __init__(self, scene: Scene, console: Console) -> None:
        assert scene.company
        self._scene, self._box, self._console = scene, scene.box, console
        self._git, self._ledger = scene.company.repository, scene.company.ledger
        self._services = scene.company.services
        self._acts = self._checks = 0
        console.width = min(console.width, WIDTH)

    async def play(self) -> None:
        """Raises NodgateError at the first thing that is not as it should be."""
        try:
            await self._ask_restart_approve()
            await self._deny()
            await self._small_expense()
            await self._escalate()
            await self._incident()
            await self._coding()
        except SandboxError as error:
            raise NodgateError(f"The tour failed: {error}") from error
        except TimeoutError as error:
            raise NodgateError("The tour failed: the bot did not do its part in time.") from error
        if self._box.violations:
            raise NodgateError(f"The tour failed: Slack would refuse {self._box.violations[0]}")
        self._console.print(f"\nAll {self._checks} checks passed.", style="bold green")
        self._console.print("To press the buttons yourself, run: nodgate demo")

    async def _ask_restart_approve(self) -> None:
        self._act("Ask", "a gated tool waits for a yes")
        asked = await self._say("ops", "delete old-login")
        card = self._card(asked)
        self._show(card)
        self._check("Slack: Ben, who is on call, was notified", self._box.pings_for("ben"))
        await self._press("ana", card, "Approve")
        for refusal in self._box.ephemerals("ana")[-1:]:
            self._line("nodgate", f"(only to Ana) {refusal.shown}")
        self._check("git: old-login is still there", "old-login" in self._git.names())

        self._act("Restart", "the wait lives in the store, not in the bot")
        self._line("", await self._scene.restart_bot(), "yellow")
        self._line("", "started the bot again", "yellow")

        self._act("Approve", "the new bot resumes the same session")
        await self._press("ben", card, "Approve")
        self._show(card)
        self._check("git: old-login is gone", "old-login" not in self._git.names())
        self._check("Slack: the card says done", "Done" in card.shown and not card.buttons)

    async def _deny(self) -> None:
        self._act("Deny", "by a person, and by a rule")
        asked = await self._say("ops", "delete new-search")
        card, reason = self._card(asked), "Those two commits are not merged yet."
        await self._press("ben", card, "Deny with reason…")
        form = await self._box.until(lambda: self._box.modal("ben"), PATIENCE.total_seconds())
        field = next(block.id for block in form.layout() if block.input)
        self._line("Ben", f"writes: {reason}")
        await self._box.submit("ben", {field: reason})
        await self._settle()
        self._check("the reason reached the agent", reason in self._answer(asked))
        self._check("git: new-search is still there", "new-search" in self._git.names())
        pings = len(self._box.pings_for("ben"))
        self._answer(await self._say("ops", "delete main"))
        self._check("Slack: Ben was not troubled", len(self._box.pings_for("ben")) == pings)
        self._check("git: main is still there", "main" in self._git.names())

    async def _small_expense(self) -> None:
        self._act("Allow", "an expense under 100 needs nobody")
        self._answer(await self._say("expenses", "expense €42 for a taxi"))
        self._check("SQLite: the taxi is filed", self._filed("taxi") == [4200])

    async def _escalate(self) -> None:
        self._act("Escalate", "above 1,000, the manager and then finance")
        asked = await self._say("expenses", "expense €2,400 for a laptop")
        card = self._card(asked)
        self._show(card)
        only_maya = self._box.pings_for("maya") and not self._box.pings_for("omar")
        self._check("Slack: Maya, the manager, was notified, and her director was not", only_maya)
        self._line("", "two hours pass, and Maya says nothing", "yellow")
        await self._scene.store.advance(timedelta(hours=2))
        await self._settle()
        self._check("Slack: Omar, the director, was notified", self._box.pings_for("omar"))
        await self._press("omar", card, "Approve")
        self._check("SQLite: one yes is not enough", self._filed("laptop") == [])
        self._check("Slack: Fay, in finance, was notified", self._box.pings_for("fay"))
        await self._press("fay", card, "Approve")
        self._show(card)
        self._check("SQLite: the laptop is filed, once", self._filed("laptop") == [240_000])
        paid = Expense(240_000, "EUR", "laptop", ACCOUNT_ON_FILE) in self._ledger.expenses()
        leaked = any(ACCOUNT_ON_FILE in message.shown for message in self._box.all_messages())
        self._check("the IBAN reached the ledger, and never Slack", paid and not leaked)

    async def _incident(self) -> None:
        self._act("Incident", "the agent reads the thread, and the approver asks before the yes")
        alert = await incident.break_out(self._box)
        await self._settle()
        self._show(alert)
        for said in self._box.thread(alert):
            self._line(said.author.handle.title(), said.shown)
        quiet = not any(each.from_bot for each in self._box.thread(alert))
        self._check("Slack: the bot kept out of the colleagues' talk", quiet)
        await self._write("ana", f"@nodgate {incident.INSTRUCTION}", thread=alert)
        card = self._card(alert)
        self._show(card)
        self._check("the agent found the service in the alert", incident.SERVICE in card.shown)
        self._check("the agent found the error in the log", incident.ERROR in card.shown)

        copy = next(each for each in reversed(self._box.dms("ben")) if "Approve" in each.buttons)
        self._line("", "Ben replies under the copy in his DM", "yellow")
        await self._write("ben", incident.QUESTION, thread=copy)
        pinged = [ping.message.shown for ping in self._box.pings_for("ana")]
        self._check("Slack: Ana got the question", any(incident.QUESTION in p for p in pinged))
        await self._write("ana", incident.ANSWER, thread=alert)
        answered = any(incident.ANSWER in each.shown for each in self._box.thread(copy))
        self._check("Slack: her answer reached Ben's DM", answered)
        self._check("SQLite: talk is no yes", self._services.running()[incident.SERVICE] == 42)

        await self._press("ben", card, "Approve")
        self._answer(alert)
        rolled_back = self._services.running() == {"checkout": 18, incident.SERVICE: 41}
        self._check("SQLite: inventory is back on v41, and checkout is as it was", rolled_back)

    async def _coding(self) -> None:
        self._act("Code", "a coding agent reads and edits freely, and asks about what matters")
        coder = self._scene.coder
        assert coder
        pings, job = len(self._box.pings_for("ben")), coder.start(self._box.channels["ops"].id)
        told = 0
        for words, label in ((coding.SETTINGS, "Deny"), ("--force", "Approve")):
            card = await self._box.until(partial(self._waiting, words), PATIENCE.total_seconds())
            assert card
            await self._settle()
            for line in coder.log[told:]:
                self._line("Agent", line)
            told = len(coder.log)
            self._show(card)
            await self._press("ben", card, label)
        await asyncio.wait_for(job, PATIENCE.total_seconds())
        self._line("Agent", coder.log[-1])
        self._check("the hook let it read the log", coder.log[0].startswith("Ran"))
        self._check("disk: the theme was written", (coder.checkout / "theme.css").exists())
        self._check("the hook refused to let it read .env", coder.log[2].startswith("Blocked"))
        self._check("disk: its hook is still on", not (coder.checkout / coding.SETTINGS).exists())
        self._check("git: dark-mode was overwritten", not self._git.unmerged(coding.BRANCH))
        self._check("Slack: Ben was asked twice", len(self._box.pings_for("ben")) == pings + 2)

    def _waiting(self, words: str) -> Message | None:
        log = self._box.channels["ops"].log
        return next((one for one in log if words in one.shown and "Deny" in one.buttons), None)

    async def _say(self, channel: str, text: str) -> Message:
        return await self._write("ana", f"@nodgate {text}", channel)

    async def _write(
        self, person: str, text: str, channel: str | None = None, thread: Message | None = None
    ) -> Message:
        self._line(person.title(), text)
        said = await self._box.say(person, text, channel, thread)
        await self._box.until(lambda: said.acked, PATIENCE.total_seconds())
        await self._settle()
        return said

    async def _press(self, person: str, card: Message, label: str) -> None:
        self._line(person.title(), f"presses [{label}]")
        await self._box.press(person, card, label)
        await self._settle()

    async def _settle(self) -> None:
        """Wait until the bot has done all that is due."""
        async with asyncio.timeout(PATIENCE.total_seconds()):
            while not await is_at_rest(self._scene.store):
                await self._box.next_change(0.02)

    def _card(self, asked: Message) -> Message:
        return self._reply(asked, "no card came", lambda each: "Approve" in each.buttons)

    def _answer(self, asked: Message) -> str:
        shown = self._reply(asked, "the agent did not answer", lambda each: each.from_bot).shown
        self._line("nodgate", shown)
        return shown

    def _reply(self, asked: Message, problem: str, wanted: Callable[[Message], bool]) -> Message:
        if found := list(filter(wanted, self._box.thread(asked))):
            return found[-1]
        raise NodgateError(f"The tour failed: {problem}.")

    def _filed(self, purpose: str) -> list[int]:
        return [each.cents for each in self._ledger.expenses() if each.purpose == purpose]

    def _act(self, name: str, point: str) -> None:
        self._acts += 1
        gap = "\n" if self._acts > 1 else ""
        self._console.print(Text.assemble((f"{gap}{self._acts}. {name}", "bold"), f": {point}"))

    def _line(self, who: str, text: str, style: str = "") -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=10, justify="right", style="bold cyan")
        row.add_column(style=style)
        row.add_row(who, text)
        self._console.print(row)

    def _show(self, card: Message) -> None:
        title, _, body = card.shown.partition("\n")
        buttons = " ".join(f"[{label}]".replace(" ", "\xa0") for label in card.buttons)
        text = Text.assemble((title, "bold"), f"\n{body}", (buttons and f"\n{buttons}", "green"))
        text.highlight_regex(re.compile(r"@\w+"), "cyan")
        self._console.print(Padding(Panel(text, border_style="dim"), (0, 0, 0, 11)))

    def _check(self, claim: str, holds: object) -> None:
        self._line("", f"{'✓' if holds else '✗'} {claim}", "green" if holds else "bold red")
        if not holds:
            raise NodgateError(f"The tour failed, because this is not so: {claim}.")
        self._checks += 1
