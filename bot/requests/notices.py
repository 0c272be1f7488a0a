"""The notice that requests still wait, for someone who has written while they did."""

from collections.abc import Sequence

from bot.requests.judging import Judging
from bot.rules.activity import latest_ts, with_stop
from store.change import Change
from store.database import Store
from store.records.activity import Stop, ThreadActivity
from store.records.base import Place
from store.records.batches import HELD_SUFFIX, Batch
from store.records.outbox import PostSummary
from store.records.requests import Request
from store.records.threads import thread_id


async def tell_once(
    store: Store, change: Change, ids: Sequence[str], place: Place, people: Sequence[str]
) -> None:
    """Post the notice about these requests, unless each of the people has had it."""
    id = ids[0] + HELD_SUFFIX
    notice = await store.get(Batch, id) or Batch(id=id, requests=tuple(ids))
    if untold := [who for who in dict.fromkeys(people) if who not in notice.told]:
        change.save(notice.evolve(told=(*notice.told, *untold)))
        change.push(PostSummary(to=place, batch=id))


async def drop_held_messages(judging: Judging, request: Request, by: str) -> None:
    """End what a requester has written so far, as if they had typed a stop just now."""
    activity = await judging.services.store.get(ThreadActivity, thread_id(request.place))
    if activity and activity.lines and request.has_agent:
        just_after_the_latest = f"{latest_ts(activity)}1"
        judging.change.save(with_stop(activity, Stop(by=by, ts=just_after_the_latest)))
