"""The similarity of every pair of cases, in case order."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.paper.similarity import BLOCK_PAIRS, Rows, Similarities, whole_matrix
from mining.engines.anomaly.paper.traces import traces_of
from mining.engines.anomaly.parameters import SimilarityParameters
from mining.engines.kernels import in_threads
from mining.engines.logs.event_log import EventLog

MAX_MATRIX_TRACES = 10_000  # Up to here each pair is computed once, not twice: 800 MB at most.


def matrix_blocks(log: EventLog, parameters: SimilarityParameters) -> Iterator[NDArray[np.float64]]:
    """Yield the matrix's rows, a few at a time."""
    traces = traces_of(log, parameters.method, parameters.resolution)
    similarities = Similarities(traces, traces)
    kept = whole_matrix(traces) if len(traces) <= MAX_MATRIX_TRACES else None

    def rows(run: Rows) -> NDArray[np.float64]:
        return (similarities.of(run) if kept is None else kept[run]).take(traces.of_case, axis=1)

    return in_threads(rows, similarities.split(traces.of_case, max(1, BLOCK_PAIRS // log.case_count)))
