from careweb.accounts import links
from careweb.accounts.management.account_command import AccountCommand
from careweb.accounts.models import User


class Command(AccountCommand):
    help = "Print a one-time link with which a person chooses a new password."

    def act_on(self, user: User) -> str:
        return links.password_reset_link(actor=None, user=user)
