"""The room that is left for the database and for uploads. PostgreSQL stops altogether on a full disk."""

import errno
import shutil
import tempfile
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.template.defaultfilters import filesizeformat
from psycopg.errors import DiskFull

from careweb.errors import Refusal

# docs/deployment.md states the same figures.
RESERVE = 256 << 20  # For verdicts, live events, the audit trail and deletions, which are never refused.
LOW, LOW_SHARE = 2 << 30, 0.1
# These allow for the write-ahead log, which holds each change a second time.
BYTES_PER_FILE_BYTE, BYTES_PER_EVENT, BYTES_PER_RESULT = 4, 200, 1000
COPIES_IN_TRANSIT = 2  # The request, and the file in it.
ADVICE = "Ask whoever runs the server for more room."
FULL = f"The server’s disk is full. {ADVICE}"


class Room(NamedTuple):
    name: str
    free: int
    total: int

    @property
    def is_low(self) -> bool:
        return self.free < max(LOW, LOW_SHARE * self.total)

    @property
    def is_full(self) -> bool:
        return self.free < RESERVE

    def check(self, needed: int) -> None:
        if self.free < needed:
            raise Refusal(
                f"{self.name} is nearly full: {filesizeformat(self.free)} is free, and this needs "
                f"{filesizeformat(needed)}. {ADVICE}"
            )


def for_database() -> Room | None:
    """Return the smaller of the room on its disk and within its allowed size, or None if neither is known.

    PostgreSQL cannot say how full its own disk is, so the settings must name the disk or give a size.
    """
    rooms = []
    if settings.DATABASE_DISK:
        with suppress(OSError):  # The Server page then says that it is not known.
            rooms.append(_on_disk("The database’s disk", settings.DATABASE_DISK))
    if allowed := settings.DATABASE_MB << 20:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_database_size(current_database())")
            rooms.append(Room("The database", max(allowed - cursor.fetchone()[0], 0), allowed))
    return min(rooms, key=lambda room: room.free, default=None)


def check_room(*, file_bytes: int = 0, events: int = 0, results: int = 0) -> None:
    """Refuse unless the database can store a file, events or cases' results, and keep its reserve."""
    if room := for_database():
        size = BYTES_PER_FILE_BYTE * file_bytes + BYTES_PER_EVENT * events + BYTES_PER_RESULT * results
        room.check(RESERVE + size)


def check_room_in_transit(size: int) -> None:
    """Refuse a request that would fill the temporary folder, which may share the database's disk."""
    check_room(file_bytes=size)
    _on_disk("The web server’s temporary folder", tempfile.gettempdir()).check(COPIES_IN_TRANSIT * size)


def is_cause_of(error: Exception) -> bool:
    is_of_a_file = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_of_a_file or isinstance(error.__cause__, DiskFull)


def _on_disk(name: str, folder: str) -> Room:
    usage = shutil.disk_usage(folder)
    return Room(name, usage.free, usage.total)
