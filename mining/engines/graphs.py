"""The search of a graph that is given by a function."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(origins: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Return the origins and all that they lead to, each once, breadth first."""
    found = list(dict.fromkeys(origins))
    seen = set(found)
    for node in found:
        found += (new := [other for other in dict.fromkeys(following(node)) if other not in seen])
        seen.update(new)
    return found
