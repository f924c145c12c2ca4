"""From the `selection` section to a selector."""

from pkgutil import resolve_name
from typing import Any

from standmap.config.methods import MethodSection

# A method's class, and the parameters that its name stands for.
SELECTORS: dict[str, tuple[str, dict[str, Any]]] = {
    "rf-removal": ("standmap.selection.removal:RecursiveRemoval", {}),
    "ga-uni": ("standmap.selection.genetic:GeneticSearch", {"objective": "uni"}),
    "ga-multi": ("standmap.selection.genetic:GeneticSearch", {"objective": "multi"}),
}


def make_selector(settings: MethodSection) -> Any:
    """An unfitted selector, or None to keep every feature."""
    if settings.method not in SELECTORS:
        return None
    name, fixed = SELECTORS[settings.method]
    return resolve_name(name)(**fixed, **settings.options())
