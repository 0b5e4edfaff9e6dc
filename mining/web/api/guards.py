"""The API's authentication, throttling and JSON parsing."""

import json
from typing import IO, Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, parsers, throttling
from rest_framework.request import Request

from careweb.accounts.models import User
from mining.models.tokens import Token
from mining.web.services import tokens


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        if not (token := tokens.use(key)):
            raise exceptions.AuthenticationFailed("The token is unknown, expired or revoked.")
        return token.member.user, token


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "token"
    priority = 1

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class TokenThrottle(throttling.BaseThrottle):
    """A rate limit for each token, counted in one SQL statement.

    DRF's own reads a cache and then writes it, and so misses requests that come at the same moment.
    """

    def allow_request(self, request: Request, view: object) -> bool:
        self.token = request.auth
        return not self.token or tokens.count_request(self.token)

    def wait(self) -> float:
        return tokens.seconds_until_allowed(self.token)


class StorableJSONParser(parsers.JSONParser):
    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            data = super().parse(stream, media_type, parser_context)
            # What PostgreSQL cannot store: half a surrogate pair, a number too large for a float, and NUL.
            plain = json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except (RecursionError, ValueError):
            raise exceptions.ParseError(
                "The JSON is nested too deeply, or holds invalid text or numbers."
            ) from None
        if b"\\u0000" in plain.replace(b"\\\\", b""):
            raise exceptions.ParseError("The JSON holds a NUL character.")
        return data
