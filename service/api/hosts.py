"""Keeps pages in the user's browser away from a service on loopback that asks for no key.

Such a page can post to loopback, which shows in `Origin`. It can also point its own name at
loopback and then read the answers, which shows in `Host`.
"""

from collections.abc import Collection

from starlette.datastructures import Headers

from service.errors import Forbidden
from service.settings import ANY_HOST, host_name, is_loopback


def check_host(headers: Headers, allowed: Collection[str]) -> None:
    """Refuse a `Host` or `Origin` that is neither loopback nor allowed (DNS rebinding, CSRF)."""
    if ANY_HOST in allowed:
        return
    for header in ("Host", "Origin"):
        for value in headers.getlist(header):
            name = host_name(value)
            if not (is_loopback(name) or name in allowed):
                raise Forbidden(
                    "foreign_host",
                    f"This service asks for no key, so it refuses the {header} {value[:200]!r}. "
                    "Add that name to LINC_ALLOWED_HOSTS, or set LINC_API_KEYS.",
                )
