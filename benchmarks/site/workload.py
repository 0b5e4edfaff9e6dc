"""What people do during the fault drill, what the site acknowledged, and whether it kept its word."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count

from benchmarks.site.deployment import Deployment, until
from benchmarks.site.streaming import RecordSystem
from benchmarks.site.visitor import HOME, Visitor, log_file
from careweb.local.processes import wait_until
from mining.engines.logs.event_log import Event
from mining.engines.time_units import SECOND

STUDIED_CASES, UPLOADED_CASES = 2000, 300
SETTLING_SECONDS = 120
ACTIVE = "SELECT id FROM mining_job WHERE state IN ('queued', 'running')"
# For each run: whether it is finished, and all that it stored.
RESULTS = """
    SELECT run.id, job.state = 'done', nullif(run.headline, ''),
        (SELECT md5(string_agg(trace_id || ' ' || score, ' ' ORDER BY rank))
            FROM mining_casescore WHERE run_id = run.id),
        (SELECT nullif(count(*), 0) FROM mining_reason JOIN mining_casescore score ON score.id = score_id
            WHERE run_id = run.id),
        (SELECT string_agg(name, ' ' ORDER BY name) FROM mining_resultarrays WHERE run_id = run.id)
    FROM mining_run run JOIN mining_job job ON job.id = job_id
    WHERE run.version_id = (SELECT version_id FROM mining_run WHERE id = %s)
"""
IMPORTS = """
    SELECT name, content_hash, (
        SELECT sum(event_count) FROM mining_trace
        WHERE history_id = version.history_id AND version.revision BETWEEN added AND removed - 1
    )
    FROM mining_dataset dataset LEFT JOIN mining_version version ON dataset_id = dataset.id
"""
LABELS = "SELECT pseudonym FROM mining_label JOIN mining_case ON mining_case.id = case_id"
VERDICTS = "SELECT pseudonym FROM mining_verdict JOIN mining_case ON mining_case.id = case_id"
EVENTS = "SELECT jsonb_array_elements(reports) ->> 0 FROM mining_stay"
# Those that wait for someone to press Import, for the first time or after it failed.
WAITING_UPLOADS = """
    SELECT upload.id FROM mining_upload upload JOIN mining_job job ON job.id = job_id
    WHERE state = 'failed' OR state = 'done' AND job.kind = 'preview'
"""


class Workload:
    def __init__(self, site: Deployment, first_account_link: str) -> None:
        self.site, self.person = site, Visitor(site.url)
        self.person.create_first_account(first_account_link)
        self.file = log_file(UPLOADED_CASES)
        self.names = (f"Upload {number}" for number in count())
        # Before any fault, so these two show what the others must come to.
        self.person.import_log("Reference", self.file)
        self.dataset = self.person.import_log("Studied", log_file(STUDIED_CASES))
        self.reference_run = self.person.start_study(self.dataset)
        self.person.results_of(self.reference_run)
        # Its patients are in no other log, so that erasing one changes nothing else.
        self.monitored = self.person.import_log("Monitored", self.file.replace(b"\nS-", b"\nmonitored-"))
        self.detector = self.person.start_study(self.monitored)
        self.person.results_of(self.detector)
        self.records = RecordSystem(self.person, self.monitored, self.detector)
        self.verdicts: list[str] = []
        self.waits: list[float] = []  # The seconds that each answer took while a job was held.
        self.events: list[str] = []
        self.uploads: list[str] = []
        self.runs: list[int] = []
        self.labels: list[str] = []
        self.broken: dict[str, set[object]] = {}

    def upload(self) -> None:
        def send() -> None:
            self.person.upload(name := next(self.names), self.file)
            self.uploads.append(name)

        insist(send)

    def start_study(self) -> int:
        insist(lambda: self.runs.append(self.person.start_study(self.dataset)))
        return self.runs[-1]

    @contextmanager
    def colleagues(self) -> Iterator[None]:
        """Have others label cases, send live events and confirm imports, whatever becomes of a request."""
        ended, colleague = threading.Event(), Visitor(self.site.url)
        colleague.session.cookies.update(self.person.session.cookies)
        self.records.person = colleague
        cases = self.site.sql("SELECT pseudonym FROM mining_case WHERE dataset_id = %s", self.dataset)

        def work() -> None:
            for number, (pseudonym,) in enumerate(cases):
                if ended.wait(0.25):
                    return
                with suppress(OSError):
                    colleague.post(
                        f"{HOME}/data/logs/{self.dataset}/cases/{pseudonym}/label/", {"answer": "normal"}
                    )
                    self.labels.append(pseudonym)
                    step = Event(f"Step {number}", int(time.time()) * SECOND)
                    self.records.send([(number // 5, step)])
                    self.events.append(step.activity)
                    if number % 5 == 0:
                        self._confirm_imports(colleague)

        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def settle(self) -> int:
        """Let the jobs end, then try the failed ones again as a person would. Return how many had failed."""
        self._drain()
        self._check_results()
        failed = self.site.sql("SELECT id, error FROM mining_job WHERE state = 'failed'")
        unexplained = {job for job, cause in failed if "memory" not in cause and "nearly full" not in cause}
        self.note("jobs failed without a cause that helps", unexplained)
        for run, finished, *_ in self.site.sql(RESULTS, self.reference_run):
            if not finished:
                insist(lambda run=run: self.person.post(f"{HOME}/studies/runs/{run}/retry/"))
        self.finish_uploads()
        return len(failed)

    def finish_uploads(self) -> None:
        self._drain()
        for _ in ("preview", "import"):
            insist(lambda: self._confirm_imports(self.person))
            self._drain()

    def check(self) -> None:
        finished = self._check_results()
        self.note("acknowledged studies without a result", set(self.runs) - finished)
        imports = self.site.sql(IMPORTS)
        names, content = [name for name, *_ in imports], {name: rest for name, *rest in imports}
        self.note("acknowledged uploads lost", set(self.uploads) - set(names))
        wrong = {name for name in names if names.count(name) > 1 or content[name] != content["Reference"]}
        self.note("imports doubled or partial", wrong - {"Studied", "Monitored"})
        for what, acknowledged, query in [
            ("labels", self.labels, LABELS),
            ("verdicts", self.verdicts, VERDICTS),
            ("events", self.events, EVENTS),
        ]:
            stored = Counter(key for (key,) in self.site.sql(query))
            self.note(
                f"acknowledged {what} lost or doubled", {key for key in acknowledged if stored[key] != 1}
            )

    def _check_results(self) -> set[int]:
        stored = {
            run: (finished, results) for run, finished, *results in self.site.sql(RESULTS, self.reference_run)
        }
        _, right = stored[self.reference_run]
        assert all(right)
        wrong = {
            run for run, (done, results) in stored.items() if (results != right if done else any(results))
        }
        self.note("results doubled, partial or different", wrong)
        return {run for run, (finished, _) in stored.items() if finished}

    def _confirm_imports(self, person: Visitor) -> None:
        for (upload,) in self.site.sql(WAITING_UPLOADS):
            person.confirm_import(f"{HOME}/data/uploads/{upload}/")

    def _drain(self) -> None:
        wait_until(lambda: not self.site.sql(ACTIVE), SETTLING_SECONDS)
        self.note("jobs stuck", set(self.site.sql(ACTIVE)))

    def note(self, breach: str, instances: set) -> None:
        self.broken.setdefault(breach, set()).update(instances)


def insist(action: Callable[..., object]) -> None:
    """Repeat an action until it works, as a person does while the site is down."""

    def worked() -> bool:
        try:
            action()
        except OSError:
            return False
        return True

    until(worked, "the site to take a request")
