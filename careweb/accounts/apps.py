from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "careweb.accounts"

    def ready(self) -> None:
        for module_with_receivers in ("sessions", "two_factor"):
            import_module(f"{self.name}.{module_with_receivers}")
