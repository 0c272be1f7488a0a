"""A request's history, as `/approvals show` words it."""

from bot.queries.list_pages import Page, Row
from bot.rules import execution
from bot.text.causes import explain
from handlers.views import timeline
from handlers.views.blocks import Renderer
from handlers.views.plain import plainer
from store.records.causes import Cause
from tests.rules.kit import Case, table


@table(
    "end, cause, lead",
    {
        "too late": (execution.not_run, Cause.TOO_LATE, "not run"),
        "other facts": (execution.not_run, Cause.FACTS_CHANGED, "not run"),
        "interrupted": (execution.mark_unknown, Cause.INTERRUPTED, "outcome unknown"),
    },
)
def test_a_cause_is_told_by_its_sentence_and_not_by_its_code(end, cause, lead):
    case = Case().play("ben approve")
    case.apply(execution.start, case.request.ask.arguments, None, "").apply(end, cause)
    page = Page([Row(case.request, may_answer=False, may_cancel=False)], case.now)
    drawn = plainer(timeline.message_for(page, case.step.events, Renderer()), rich_text=False)
    assert f" · {lead}: {explain(cause)}" in drawn["blocks"][0]["text"]["text"]
