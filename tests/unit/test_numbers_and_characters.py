"""Numbers as people type them, and characters that deceive a reader."""
# ruff: noqa: RUF001

from contextlib import nullcontext
from decimal import Decimal

import pytest

from bot.text.characters import look_alikes, visible
from bot.text.numbers import NumberError, read_number
from handlers.views import forms


@pytest.mark.parametrize(
    ("typed", "currency", "meant"),
    [
        ("€480", "EUR", "480"),
        ("480 eur", "EUR", "480"),
        ("€480", "", "480"),
        ("$12", "CAD", "12"),
        ("99 kr", "SEK", "99"),
        ("480,50", "", "480.50"),
        ("1,200.50", "", "1200.50"),
        ("1.200,00", "", "1200"),
        ("1 200,50", "", "1200.50"),
        ("1\u202f200,500", "", "1200.5"),
        ("1'200.50", "", "1200.50"),
        ("5 000", "", "5000"),
        ("1.000.000", "", "1000000"),
        ("1,20,000", "", "120000"),
        ("0.125", "", "0.125"),
        ("1234.567", "", "1234.567"),
        ("-€1,200.50", "EUR", "-1200.50"),
        ("1e3", "", "1000"),
        ("12345678901234567890.123456789012345", "", "12345678901234567890.123456789012345"),
    ],
)
def test_a_number_is_read_as_meant(typed, currency, meant):
    assert read_number(typed, currency=currency) == Decimal(meant)


@pytest.mark.parametrize("typed", ["5k", "1,2,3", "12 34", "NaN", "1_000", "--5", "1.2.3", "€"])
def test_what_is_no_number_is_not_guessed_at(typed):
    assert read_number(typed) is None


@pytest.mark.parametrize(
    ("typed", "large", "small"),
    [("5.000", "5000", "5"), ("1,200", "1200", "1.2"), ("-1.125", "-1125", "-1.1250")],
)
def test_both_readings_are_named_and_each_can_be_typed(typed, large, small):
    with pytest.raises(NumberError, match=f"Type {large} for the first, or {small} for the second"):
        read_number(typed)
    assert [read_number(large), read_number(small)] == [Decimal(large), Decimal(small)]


@pytest.mark.parametrize("typed", ["$480", "480 GBP", "CA$480"])
def test_another_currency_is_refused(typed):
    with pytest.raises(NumberError, match="This call is in EUR"):
        read_number(typed, currency="EUR")


@pytest.mark.parametrize(
    "blank",
    "\u3164\u115f\uffa0\u2800\u200b\u200d\u034f\ufe0f\xa0\u2003\u3000\u202e\xad\U000e0041\U000e0100",
)
def test_what_draws_nothing_is_spelled_out(blank):
    assert visible(f"a{blank}b 1{blank}") == ascii(f"a{blank}b 1{blank}")[1:-1]


def test_nothing_hides_behind_an_emoji():
    assert visible("❤️\ufe0f😀\u200d🏴\U000e0041\U000e007f").count("\\") == 3


ORDINARY = [
    "❤️ 👩🏽‍💻 👨‍👩‍👧 🏳️‍🌈 1️⃣ 🇩🇪 🏴󠁧󠁢󠁳󠁣󠁴󠁿",
    "Оплатить счёт для IT-отдела, см. отчёт.pdf и почта.рф, а с PR-а хватит",
    "Πληρωμή του λογαριασμού στο PayPal, ο Νίκος",
    "山田\u3000太郎のiPhoneを注文、ＡＢＣ商事",
    "10 kΩ, 5μm, Δt, TNFα, Jürgen, Nº 5, Işık, scan_5μm.png",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert (visible(text), list(look_alikes(text))) == (text, [])


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("https://p\u0430ypal.com/pay", "\u0430"),
        ("send it to \u0430dmin@example.com.", "\u0430"),
        ("\u0430\u0440\u0440\u04cf\u0435.com", "\u0430"),
        ("prod-\u0441", "\u0441"),
        ("p\u03b1ypal", "\u03b1"),
        ("https://slac\u043a.com", "\u043a"),
        ("pay@\u03b1mazon.com", "\u03b1"),
        ("\u0261oogle.com", "\u0261"),
        ("\u0421\u0431e\u0440\u0431\u0430\u043d\u043a", "e"),
    ],
)
def test_a_look_alike_is_found(text, letter):
    assert [found.letter for found in look_alikes(text)] == [letter]


@pytest.mark.parametrize(
    ("name", "initial", "currency", "typed", "meant"),
    [
        ("amount", 480, "EUR", "5,000", 5000),
        ("amount", 480, "EUR", "-1.125", -1125),
        ("limit", 480, "", "€5,000", 5000),
        ("limit_usd", 480, "", "5,000", 5000),
        ("grandTotal", 480, "JPY", "5.000", 5000),
        ("amount", 480, "KWD", "5,000", None),
        ("amount", 480, "", "5,000", None),
        ("amount", 480, "", "\u20bf1.125", None),
        ("amount", 1.859, "EUR", "1.860", None),
        ("total_weight", 2, "EUR", "1.125", None),
        ("unit_cost", 1.85, "EUR", "€1.859", None),
    ],
)
def test_only_a_sum_of_money_has_no_third_decimal(name, initial, currency, typed, meant):
    field = forms.Field(name, "field:0", {"type": "number"}, False, True, initial)
    with nullcontext() if meant else pytest.raises(NumberError, match="could mean"):
        assert forms._parsed(field, typed, forms._currency(field, {"currency": currency})) == meant
