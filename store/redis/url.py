"""What REDIS_URL says: which servers, how they are arranged, and how to sign in."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode

from store.errors import NodgateError

_URL = re.compile(
    r"(?P<scheme>rediss?|unix)(?:\+(?P<arrangement>sentinel|cluster))?://"
    r"(?:(?P<login>[^/?#]*)@)?(?P<hosts>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
)
_HOST = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?")
_FORMS = {
    "": (r"(?P<db>/[0-9]*)?", "redis://[:PASSWORD@]HOST:6379/0"),
    "sentinel": (
        r"/(?P<service>[^/]+)(?P<db>/[0-9]*)?",
        "redis+sentinel://[:PASSWORD@]HOST:26379,HOST:26379/SERVICE[/DB]",
    ),
    "cluster": (r"(?P<db>/0?)?", "redis+cluster://[:PASSWORD@]HOST:6379,HOST:6379"),
}


@dataclass(frozen=True, repr=False)
class RedisUrl:
    scheme: str
    arrangement: str
    """`sentinel`, `cluster`, or empty for one server."""
    hosts: tuple[str, ...]
    login: str = ""
    path: str = ""
    service: str = ""
    min_replicas: int | None = None
    sentinel_password: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """For the driver."""

    @classmethod
    def parse(cls, url: str) -> "RedisUrl":
        """Its errors never repeat the URL, which may hold a password."""
        if not (found := _URL.fullmatch(url)):
            raise _unlike("")
        scheme, arrangement, path = found["scheme"], found["arrangement"] or "", found["path"]
        hosts, service = tuple(found["hosts"].split(",")), ""
        if scheme != "unix":
            parts = re.fullmatch(_FORMS[arrangement][0], path)
            if not parts or (len(hosts) > 1 and not arrangement):
                raise _unlike(arrangement)
            hosts = tuple(_with_port(host, arrangement) for host in hosts)
            path, service = parts["db"] or "", unquote(parts.groupdict().get("service", ""))
        elif arrangement:
            raise _unlike(arrangement)
        options = dict(parse_qsl(found["query"] or ""))
        wanted = options.pop("min_replicas", "1" if arrangement == "sentinel" else None)
        if wanted is not None and not re.fullmatch("[0-9]{1,3}", wanted):
            raise NodgateError("min_replicas in REDIS_URL must be a whole number, such as 1.")
        return cls(
            scheme,
            arrangement,
            hosts,
            login=found["login"] or "",
            path=path,
            service=service,
            min_replicas=None if wanted is None else int(wanted),
            sentinel_password=options.pop("sentinel_password", ""),
            options=options,
        )

    def url(self, host: str) -> str:
        """The driver's URL for the data on one server."""
        login = self.login and f"{self.login}@"
        return f"{self.scheme}://{login}{host}{self.path}?{urlencode(self.options)}"

    def sentinel_url(self, host: str, *, signed_in: bool) -> str:
        options = {name: value for name, value in self.options.items() if name.startswith("ssl_")}
        if self.sentinel_password:
            options["password"] = self.sentinel_password
        login = f"{self.login}@" if signed_in and self.login and not self.sentinel_password else ""
        return f"{self.scheme}://{login}{host}?{urlencode(options)}"

    @property
    def secrets(self) -> list[str]:
        password = self.login.partition(":")[2]
        given = [value for name, value in self.options.items() if name.endswith("password")]
        return [password, unquote(password), self.sentinel_password, *given]


def host_of(name: str, port: int | str) -> str:
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def _with_port(host: str, arrangement: str) -> str:
    found = _HOST.fullmatch(host)
    if not found or int(found["port"] or 0) > 65535:
        raise _unlike(arrangement)
    return host if found["port"] else f"{host}:{26379 if arrangement == 'sentinel' else 6379}"


def _unlike(arrangement: str) -> NodgateError:
    return NodgateError(
        f"REDIS_URL must look like {_FORMS[arrangement][1]}, with rediss for TLS, "
        "and any / ? or # in the password percent-encoded."
    )
