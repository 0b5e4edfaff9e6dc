from importlib import import_module

from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "careweb.audit"

    def ready(self) -> None:
        import_module("careweb.audit.sign_ins")
