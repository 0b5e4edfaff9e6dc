from mining.web.services import tokens
from tests.site.routes import ADMIN, EVERY_ROLE, action, form_page
from tests.site.ward import MARKUP


def expectations(ward):
    tokens.create_token(actor=ward.admin, name=MARKUP, role="admin", days=1)
    return {
        "tokens": form_page(EVERY_ROLE, body={"name": "Notebook"}),
        "revoke_token": action(ADMIN, [ward.admin.tokens.get().pk]),
    }
