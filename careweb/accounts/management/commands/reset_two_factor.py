from careweb.accounts import two_factor
from careweb.accounts.management.account_command import AccountCommand
from careweb.accounts.models import User


class Command(AccountCommand):
    help = "Let a person who lost their device sign in without a code."

    def act_on(self, user: User) -> str:
        two_factor.reset(actor=None, user=user)
        return f"{user.email} is signed out everywhere, and can now sign in without a code."
