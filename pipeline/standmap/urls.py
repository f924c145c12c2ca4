"""URLs, and keeping their passwords and signatures out of messages and outputs."""

import re
from typing import Any


def is_url(location: str) -> bool:
    return "://" in location


def without_secrets(value: Any) -> Any:
    """Outputs get shared, so URLs lose their passwords and signatures.

    >>> without_secrets({"path": ["https://me:secret@example.org/dem.tif?token=secret"]})
    {'path': ['https://example.org/dem.tif']}
    """
    if isinstance(value, dict):
        return {key: without_secrets(part) for key, part in value.items()}
    if isinstance(value, list):
        return [without_secrets(part) for part in value]
    if isinstance(value, str) and is_url(value):
        scheme, _, rest = value.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
    return value


def scrubbed(text: str) -> str:
    """A message whose URLs have lost their passwords and signatures.

    >>> scrubbed("No https://me:secret@example.org/a.tif?sig=secret, it seems")
    'No https://example.org/a.tif, it seems'
    """
    return re.sub(r"\w+://\S*[^\s.,:;'\")]", lambda url: without_secrets(url[0]), text)
