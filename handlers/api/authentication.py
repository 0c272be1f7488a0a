"""From a bearer token to a caller: a static token, a person's login, or a job's OIDC token."""

from collections.abc import Iterable

from bot.policy import callers
from bot.requests import bounds, logins
from bot.requests.callers import ApiError, identify
from bot.services import Services
from handlers.api.oidc import Issuers
from store.records.calls import Caller

_MISSING = 'Send "Authorization: Bearer TOKEN", with a token from NODGATE_API_TOKENS.'
_UNKNOWN = (
    "The server refused NODGATE_TOKEN; it must be in NODGATE_API_TOKENS. "
    "Leave out the name and the colon before it."
)


class Authenticator:
    def __init__(self, services: Services, tokens: Iterable[tuple[str, str]]) -> None:
        """`tokens` are pairs of a name and a static token."""
        self._services, self._issuers = services, Issuers(services.store.clock)
        # Looked up by digest, so that the time taken tells nothing about a token.
        self._names = {logins.digest(token): name for name, token in tokens}

    @property
    def knows_nobody(self) -> bool:
        return not (self._names or self._services.policy.callers)

    async def caller_of(self, token: str) -> Caller:
        """Raises ApiError unless the policy lets it use the API."""
        if name := self._names.get(logins.digest(token)):
            caller = callers.with_static_token(self._services.policy.callers, name)
        elif token.startswith(logins.PREFIX):
            caller = await logins.caller_of(self._services, token)
        elif token.count(".") == 2:
            caller = await self._job(token)
        else:
            raise ApiError("unauthorized", _UNKNOWN if token else _MISSING)
        await bounds.check(self._services, caller, people=[caller.person] if caller.person else [])
        return caller

    async def _job(self, token: str) -> Caller:
        services, listed = self._services, self._services.policy.callers
        job = await self._issuers.verify(token, listed)
        caller = Caller.of_account(job.listed_as or "", job.account, job=job.facts)
        if not job.listed_as:
            why = f"The policy's callers do not list the repository {job.repository_id}."
            raise await bounds.refused(services, caller, why)
        people = listed[job.listed_as].people
        if job.actor_id not in people:  # They could approve their own job.
            why = f"The policy does not say who the account {job.actor_id} is. Add it to people."
            raise await bounds.refused(services, caller, why)
        try:
            person = await identify(services.directory, people[job.actor_id])
            if not person or await logins.is_member(services, person) is not False:
                return caller.evolve(person=person)
        except ApiError as error:
            if error.code == "unavailable":
                raise
        why = f"The person behind the account {job.actor_id} is no active, full member in Slack."
        raise await bounds.refused(services, caller, why)
