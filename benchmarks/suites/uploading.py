"""Upload to ready through a real site, the pages that follow, and refusals under a memory cap."""

import gzip
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from lxml import html

from benchmarks.harness import CHECKOUT, Bench, report
from benchmarks.suites.reading import PLAIN_ISO, hospital_events
from mining.engines.logs import limits

CAREWEB = [sys.executable, "-m", "careweb"]
MEMORY_CAP = 1_000_000_000


def run(bench: Bench) -> None:
    size = 20_000 if bench.quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        with _site(Path(name, "data")) as browser:
            file = Path(name, "log.csv")
            hospital_events(200, PLAIN_ISO).write_csv(file)
            browser.upload(file)  # The workers load their code.
            small, large = (_upload(browser, file, events) for events in (size, 10 * size))
            report("Ten times the events: upload to ready grows by", large / small, "×", at_most=12)
        _refusals(Path(name, "past-the-limit"))


class Browser:
    """Sends each page's form as it stands, apart from the given changes."""

    def __init__(self, link: str) -> None:
        self.cookies = CookieJar()
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.cookies))
        self.open(link)
        account = {"email": "bench@careweb.example", "name": "Benchmark", "hospital": "Benchmark"}
        self.submit(
            lambda name, value: (
                "a long password"
                if name in ("password", "repeated")
                else account.get(name, value or "Benchmark")
            )
        )
        self.home = self.url

    def open(self, request: str | Request) -> None:
        with self.opener.open(request, timeout=900) as response:
            self.url, self.text = response.url, response.read().decode()

    def submit(self, change: Callable[[str, str], str] = lambda name, value: value) -> None:
        form = html.fromstring(self.text).xpath("//main//form")[0]
        # lxml sends "on" for a choice whose value is empty.
        values = {name: "" if value == "on" else value for name, value in form.form_values()}
        values |= {field.name: "" for field in form.xpath(".//input[@required]") if field.name not in values}
        values = {name: change(name, value) for name, value in values.items() if name != "then_study"}
        self.open(Request(self.url, urlencode(values).encode()))

    def upload(self, file: Path, into: str = "") -> list[float]:
        """The seconds until the file is sent, until its preview shows, and until the log is ready."""
        self.open(f"{self.home}data/{into and into + '/'}upload/log/")
        token = html.fromstring(self.text).xpath("//input[@name='csrfmiddlewaretoken']/@value")[0]
        head = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="log.csv"\r\n\r\n'
        body = b"".join([head, file.read_bytes(), b"\r\n--cut--\r\n"])
        headers = {"Content-Type": "multipart/form-data; boundary=cut", "X-CSRFToken": token}
        began, times = time.perf_counter(), []
        for step in (partial(self.open, Request(self.url, body, headers)), self._wait, self._import):
            step()
            times.append(time.perf_counter() - began)
        return times

    def _import(self) -> None:
        self.submit()
        self._wait()
        if "/data/logs/" not in self.url:
            causes = html.fromstring(self.text).xpath("//*[@role='alert' or @class='errorlist']//text()")
            raise RuntimeError(f"The import failed: {causes}")

    def _wait(self) -> None:
        while "<progress" in self.text:
            time.sleep(0.1)
            self.open(self.url)


@contextmanager
def _site(data: Path) -> Iterator[Browser]:
    command = [*CAREWEB, "up", "--port", "0", "--data", str(data)]
    with subprocess.Popen(
        command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as site:
        try:
            assert site.stdout
            links = (re.search(r"http://\S+/\S{20,}", line) for line in site.stdout)
            yield Browser(next(link[0] for link in links if link))
        finally:
            site.terminate()


def _upload(browser: Browser, file: Path, count: int) -> float:
    events = hospital_events(count, PLAIN_ISO)
    events.write_csv(file)
    what = f"{count:,} events ({file.stat().st_size / 1e6:,.0f} MB)"
    sent, previewed, ready = browser.upload(file)
    report(f"{what}: until sent", sent, "s")
    report(f"{what}: until previewed", previewed, "s")
    report(f"{what}: upload to ready", ready, "s")
    log = browser.url.split("/")[-2]
    report(
        f"{what}: the quality report",
        _seconds(partial(browser.open, f"{browser.url}quality/")),
        "s",
        at_most=1,
    )
    browser.open(f"{browser.home}data/{log}/cohorts/new/")
    rules = {
        "asked": "count",
        "has_any": "Activity 7",
        "lacks": "Activity 9",
        "most_days": 5,
        "complete_only": "on",
    }
    token = next(cookie.value or "" for cookie in browser.cookies if "csrf" in cookie.name)
    counting = Request(browser.url, urlencode(rules).encode(), {"X-CSRFToken": token})
    report(f"{what}: a cohort's live count", _seconds(partial(browser.open, counting)), "s", at_most=1)
    events.tail(count // 10).write_csv(file)
    report(f"{what}: adding a tenth of them again", browser.upload(file, log)[-1], "s")
    return ready


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _refusals(file: Path) -> None:
    def sparse() -> None:
        with file.open("wb") as stream:
            stream.truncate(limits.FILE_BYTES + 1)

    header = b"case,activity,time\n"
    makers: dict[str, Callable[[], object]] = {
        "bytes": sparse,
        "unpacked bytes": lambda: file.write_bytes(gzip.compress(b"0" * 10**7) * 500),
        "rows": lambda: file.write_bytes(header + b"1,A,1\n" * (limits.ROWS + 1)),
        "events a case": lambda: file.write_bytes(header + b"1,A,2024-01-01\n" * (limits.EVENTS_A_CASE + 1)),
        "activities": lambda: file.write_bytes(
            header + b"".join(b"%d,%d,2024-01-01\n" % (n, n) for n in range(limits.ACTIVITIES + 1))
        ),
        "levels of XML": lambda: file.write_bytes(b"<log>" + b"<a>" * 10**6),
    }
    for limit, make in makers.items():
        make()
        report(
            f"Past the limit on {limit}, with 1 GB of memory: refused in",
            _seconds(partial(_refuse, file, limit)),
            "s",
            at_most=5,
        )


def _refuse(file: Path, limit: str) -> None:
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    done = subprocess.run(
        [*CAREWEB, "read", str(file)], cwd=CHECKOUT, capture_output=True, text=True, preexec_fn=cap
    )
    if "past the limit" not in done.stderr or limit not in done.stderr:
        raise RuntimeError(f"No refusal names the limit on {limit}: {done.stderr}")
