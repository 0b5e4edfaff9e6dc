from careweb.accounts.models import Member


def add_to(member: Member) -> None:
    pass
