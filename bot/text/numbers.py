"""A number as people type it, in any of the common ways to group digits."""

from contextlib import suppress
from decimal import Decimal

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import (
    NumberFormatError,
    get_currency_precision,
    get_currency_symbol,
    get_group_symbol,
    is_currency,
    parse_decimal,
)

from store.errors import NodgateError

_LOCALES = ("en_US", "de_DE", "en_IN")
"""Between them they write 1,200.50, 1.200,50 and 1,20,000.50."""
_MARK = r"[\p{L}\p{Sc}]{1,4}"
_TYPED = regex.compile(
    rf"(?P<sign>[-+\u2212])?\s*(?P<mark>{_MARK})?\s*(?P<sign>[-+\u2212])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019\s]{{0,80}}[0-9])?)\s*(?P<mark>{_MARK})?"
)
_SCIENTIFIC = regex.compile(r"-?[0-9]+(?:\.[0-9]+)?[eE][-+]?[0-9]{1,2}")
_GAP = regex.compile(r"['\u2019\s]")


class NumberError(NodgateError):
    """The text could be read in a way that was not meant. The message says what to type."""


def read_number(
    typed: str, *, currency: str = "", whole: bool = False, is_sum: bool | None = None
) -> Decimal | None:
    """Read a number, or return None if the text is none. `currency` is the call's ISO code.

    A sum of money has no more decimals than its currency, though a rate or a price may. Unless
    `is_sum` says, it is one if it was typed with a currency.
    Raises NumberError if it has two readings, or names another currency.
    """
    typed = typed.strip()
    if _SCIENTIFIC.fullmatch(typed):
        return Decimal(typed)
    found = _TYPED.fullmatch(typed)
    if not found or len(found.captures("sign")) > 1:
        return None
    for mark in found.captures("mark"):
        if currency and _stands_for(mark, currency):
            continue
        if not (is_currency(mark.upper()) or regex.search(r"\p{Sc}", mark)):
            return None
        if currency:
            raise NumberError(f"This call is in {currency}, not {mark}. Enter it in {currency}.")
    sign = "-" if found["sign"] in ("-", "\u2212") else ""
    readings = sorted(_readings(sign + found["digits"]))
    if whole:
        readings = [one for one in readings if one == one.to_integral_value()]
    mark = found["mark"] or ""
    if len(readings) > 1 and (bool(mark) if is_sum is None else is_sum):
        readings = [max(readings, key=abs)] if _lacks_third_decimal(currency or mark) else readings
    if len(readings) > 1:
        small, large = sorted(readings, key=abs)
        raise NumberError(
            f"“{typed}” could mean {large} or {small.normalize():f}. Type {large} for the first, "
            f"or {_unmistakable(small)} for the second."
        )
    return readings[0] if readings else None


def _readings(digits: str) -> set[Decimal]:
    readings = set()
    for locale in _LOCALES:
        group = get_group_symbol(locale)
        if not (group in digits and _GAP.search(digits)):
            with suppress(NumberFormatError, ArithmeticError):
                readings.add(parse_decimal(_GAP.sub(group, digits), locale, strict=True))
    return readings


def _lacks_third_decimal(currency: str) -> bool:
    """Of a code or a symbol. Dinars and metals have one, and no symbol of their own."""
    if is_currency(code := currency.upper()):
        return get_currency_precision(code) < 3 and code not in ("XAU", "XAG", "XPD", "XPT")
    return bool(regex.search(r"(?!\u20bf)\p{Sc}", currency))


def _unmistakable(number: Decimal) -> str:
    """Write it without exactly three decimals, which look like a group of thousands."""
    short = f"{number.normalize():f}"
    return short + "0" if len(short.partition(".")[2]) == 3 else short


def _stands_for(mark: str, currency: str) -> bool:
    """Whether that is the currency's code, or its symbol abroad or at home."""
    symbols = {currency, get_currency_symbol(currency, "en")}
    with suppress(UnknownLocaleError, ValueError):
        symbols.add(get_currency_symbol(currency, Locale.parse(f"und_{currency[:2]}")))
    if currency == "USD":
        symbols.add("US$")
    return mark.casefold() in {symbol.casefold().rstrip(".") for symbol in symbols}
