from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from mining.engines import words
from mining.engines.monitoring.replay import LEAD_EDGES
from mining.web.charts import Chart, cases_chart


def lead_chart(summary: Mapping[str, Any]) -> Chart:
    edges = [words.duration(edge) for edge in LEAD_EDGES[1:]]
    between = (f"{low} to {high}" for low, high in pairwise(edges))
    labels, cases = ["at the end", f"under {edges[0]}", *between, f"over {edges[-1]}"], summary["lead_bins"]
    return cases_chart("How early the first alert came", "Time before the case’s end", labels, cases)
