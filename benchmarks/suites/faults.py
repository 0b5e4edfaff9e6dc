"""The fault drill: people work at a real site while its parts are killed, wiped, starved and held."""

import re
import shutil
from collections import Counter
from random import Random

from benchmarks.harness import Bench, report
from benchmarks.site.deployment import deployed
from benchmarks.site.faults import FAULTS
from benchmarks.site.workload import Workload

ROUNDS = 9
SEED = 1
# A short lease only shortens the wait for a lost job.
SETTINGS = {"CAREWEB_LEASE_SECONDS": "3", "CAREWEB_WORKER_MEMORY_MB": "2048"}


def run(bench: Bench) -> None:
    kinds = list(FAULTS)
    plans = [kinds[::2], kinds[1::2]] if bench.quick else [kinds * ROUNDS] * 2
    struck = _drill("Built-in broker", plans[0], redis=False)
    if shutil.which("redis-server"):
        struck += _drill("Redis", plans[1], redis=True)
    else:
        print("The drill on Redis is skipped: redis-server is not on PATH.")
    report("Faults that struck", struck, at_least=None if bench.quick else 100)


def _drill(broker: str, plan: list[str], *, redis: bool) -> int:
    random, struck, stalled = Random(SEED), Counter[str](), 0
    with deployed(redis=redis, **SETTINGS) as site:
        work = Workload(site, site.start(["quick", "studies"]).split()[-1])
        try:
            with work.colleagues():
                for kind in random.sample(plan, len(plan)):
                    while not FAULTS[kind](work, random):
                        pass
                    struck[kind] += 1
        except TimeoutError as error:
            print(f"{broker}: the drill ends early. {error}")
            stalled = 1
        failed = work.settle()
        work.check()
        stalls = Counter(re.findall(r"The worker ([\w ]+), so it ends", site.log.read_text()))
    for kind, count in struck.items():
        report(f"{broker}: {kind}", count)
    for cause, count in stalls.items():
        report(f"{broker}: a worker ended itself since it {cause}", count)
    report(f"{broker}: times that the site did not recover", stalled, at_most=0)
    for what in ("uploads", "runs", "labels", "verdicts", "events"):
        report(f"{broker}: {what} acknowledged", len(getattr(work, what)))
    report(f"{broker}: slowest answer while a job was held", max(work.waits, default=0), "s", at_most=1)
    report(f"{broker}: jobs that failed, and were tried again by hand", failed)
    for breach, instances in work.broken.items():
        report(f"{broker}: {breach}", len(instances), at_most=0)
    return struck.total()
