import pytest

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table


@pytest.fixture
def file(tmp_path):
    """Saves text or bytes under a name that says nothing of the format."""

    def save(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(file):
    return lambda content, **options: read_log(file(content), ReadOptions(**options))


@pytest.fixture
def events(read):
    """Each event as "case|activity|start|end|result", less any empty cells at its end."""

    def lines(content, **options):
        rows = log_table(read(content, **options).log).fill_null("").rows()
        return ["|".join(row).rstrip("|") for row in rows]

    return lines
