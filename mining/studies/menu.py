"""The items of the main menu under which studies are listed, one for each question that people bring."""

from typing import NamedTuple


class MenuItem(NamedTuple):
    label: str
    route: str


ALL_STUDIES = MenuItem("All studies", "studies")
UNUSUAL_CARE = MenuItem("Unusual care", "unusual_care")
PATHWAYS = MenuItem("Pathways", "library:list")
PATTERNS = MenuItem("Patterns", "pattern_studies")
