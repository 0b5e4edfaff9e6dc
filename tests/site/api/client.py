from django.test import Client
from django.urls import reverse

from mining.web.services import tokens


class Api:
    """Calls routes by name, with a token in the member's first role."""

    def __init__(self, member=None, role=None):
        self.secret = member and tokens.create_token(
            actor=member, name="Test", role=role or member.roles[0], days=1
        )
        self.client = Client(headers={"Authorization": f"Bearer {self.secret}"} if member else {})

    def send(self, method, route, *arguments, body=None, **query):
        address = reverse(f"api:{route}", args=arguments, query=query)
        is_file = isinstance(body, dict) and "file" in body
        if is_file:
            body["file"].seek(0)
        kind = {} if is_file or method == "get" else {"content_type": "application/json"}
        return getattr(self.client, method)(address, body, **kind)

    def __call__(self, method, route, *arguments, **options):
        """What a request that must succeed gives."""
        response = self.send(method, route, *arguments, **options)
        assert response.status_code < 300, response.text
        return response.json() if response.content else None
