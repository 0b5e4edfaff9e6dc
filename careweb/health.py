import psycopg
from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse

TIMEOUT_SECONDS = 3


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    """Say whether pages can be served. They can without the broker, so only the database is asked."""
    settings = connection.get_connection_params()
    settings["connect_timeout"] = TIMEOUT_SECONDS
    try:
        # A new connection can time out. A query on an open one would wait for a frozen server for ever.
        psycopg.connect(**settings).close()
    except psycopg.OperationalError:
        return HttpResponse("The database does not answer.", content_type="text/plain", status=503)
    return HttpResponse("ok", content_type="text/plain")
