"""A limit, and why a call does not fit under it, in words."""

from decimal import Decimal

from bot.text.durations import format_duration
from store.records.totals import Charge


def in_words(limit: Charge) -> str:
    """Such as "500 of args.amount in 1d, by args.customer"."""
    what = f"of {limit.sum}" if limit.sum else "call" if limit.most == 1 else "calls"
    by = limit.by and f", by {limit.by}"
    return f"{plain(limit.most)} {what} in {format_duration(limit.per)}{by}"


def why_over(charge: Charge) -> str:
    if charge.amount is None:
        read = " or ".join(filter(None, (charge.sum, charge.by)))
        why = f"This call's {read} is missing, negative or unreadable."
    elif charge.used is None:
        why = (
            "Redis may have lost writes, or the signing key is new, so it counts as full until an "
            "admin says “resume limits”."
        )
    else:
        why = f"{plain(charge.used)} of {plain(charge.most)} used, so this call would pass it."
    return f"The limit of {charge.rule} is {in_words(charge)}. {why}"


def plain(number: Decimal) -> str:
    """Money keeps its two decimals."""
    number = number.normalize()
    return f"{number:.2f}" if number.as_tuple().exponent == -1 else f"{number:f}"
