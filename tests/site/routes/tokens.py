from mining.services import tokens
from tests.site.routes import ADMIN, EVERY_ROLE, Expect
from tests.site.ward import MARKUP


def expectations(ward):
    tokens.create_token(actor=ward.admin, name=MARKUP, role="admin", days=1)
    return {"tokens": Expect(EVERY_ROLE), "revoke_token": Expect(ADMIN, [ward.admin.tokens.get().pk])}
