from mining.engines.parameters import Parameters, parameter, share


class MonitorParameters(Parameters):
    closing: list[str] = parameter(
        [],
        "Activities that close a case",
        "The patient leaves the board at the first of these. The record system can also close a case itself.",
        max_length=1000,
    )
    share: float = share(
        0.05,
        "Share of ordinary cases that may alert",
        "A larger share finds more problems, but raises more alerts. Missed time limits always alert.",
        ge=0.001,
        le=0.5,
    )
    every_departure: bool = parameter(
        False,
        "Alert on every deviation from the pathway",
        "Otherwise only on those that are rare enough to fit within that share.",
    )
    seed: int = parameter(0, "Seed", "The same seed gives the same replay.", advanced=True, ge=0, lt=2**31)
