"""Who is in which group, and who is away, as far as has been looked up."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from store.errors import NodgateError
from store.records.absences import Span

_USER_ID = re.compile(r"[UW][A-Z0-9]+")


def is_user_id(principal: str) -> bool:
    return _USER_ID.fullmatch(principal) is not None


class NeedsLookup(Exception):
    """The rule needs facts that the roster lacks. Add them and apply the rule again."""

    def __init__(self, *, principals: Iterable[str] = (), absences: Iterable[str] = ()) -> None:
        self.principals, self.absences = tuple(principals), tuple(absences)


class LookupFailedError(NodgateError):
    """The directory did not answer. That is never the same as an empty group."""


@dataclass(frozen=True)
class Roster:
    groups: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    """The people behind each principal; None where the look-up failed."""
    absences: Mapping[str, Span | None] = field(default_factory=dict)

    def members(self, principals: Iterable[str]) -> set[str]:
        """Everyone known to be named. See `incomplete`."""
        named = set(principals)
        users = {principal for principal in named if is_user_id(principal)}
        if missing := named - users - self.groups.keys():
            raise NeedsLookup(principals=sorted(missing))
        return users.union(*(self.groups[group] or () for group in named - users))

    def incomplete(self, principals: Iterable[str]) -> bool:
        return any(self.groups.get(principal, ()) is None for principal in principals)

    def includes(self, principals: tuple[str, ...], user: str) -> bool:
        if user in principals or user in self.members(principals):
            return True
        if self.incomplete(principals):
            raise LookupFailedError("Slack did not say who is in a group; try again shortly.")
        return False

    def delegate_chain(self, user: str, barred: Collection[str] = ()) -> list[str | None]:
        """The user, and whoever is named in turn while the last one is away.

        It ends with the person who answers in their place, or with None. It never passes
        through someone who is `barred`.
        """
        chain: list[str | None] = [user]
        while (last := chain[-1]) is not None:
            if last not in self.absences:
                raise NeedsLookup(absences=[last])
            if (away := self.absences[last]) is None:
                break
            dead_end = away.delegate in chain or away.delegate in barred
            chain.append(None if dead_end else away.delegate)
        return chain

    def stand_ins(self, users: set[str], barred: Collection[str]) -> dict[str, str | None]:
        """Who answers for each of these people: themselves, a delegate, or nobody."""
        if missing := users - self.absences.keys():
            raise NeedsLookup(absences=sorted(missing))
        return {user: self.delegate_chain(user, barred)[-1] for user in sorted(users)}
