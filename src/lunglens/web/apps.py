"""The workstation as a Django application."""

from django.apps import AppConfig


class WorkstationConfig(AppConfig):
    name = "lunglens.web"
    label = "workstation"
