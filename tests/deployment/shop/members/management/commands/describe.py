"""Prints what a library could have taken over, after using Notifier if it is there."""

import json
import logging
import re
from io import StringIO

import celery
from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.contrib.staticfiles import finders
from django.core.management import call_command
from django.core.management.base import BaseCommand
from django.template import Engine
from django.test import Client
from django.utils import timezone
from members.models import Member


class Command(BaseCommand):
    def handle(self, *args, **options):
        client = Client(SERVER_NAME="127.0.0.1")
        client.force_login(Member.objects.get(is_superuser=True))
        if apps.is_installed("notifier.host"):
            from apps.delivery import broker

            assert client.get("/order/described").status_code == 200
            assert client.get("/notifier/console/").status_code == 200
            broker.ring(["plan.normal"])
        call_command("worker", stdout=(worker := StringIO()))
        pages = (client.get(path).text for path in ("/admin/", "/admin/members/member/"))
        found = {
            "celery": [celery.current_app.main, celery.current_app.conf.broker_url, sorted(celery.current_app.tasks)],
            "admin": [type(admin.site.urls[0][0].callback.admin_site).__name__, sorted(map(str, admin.site._registry))],
            "pages": [re.sub(r'value="\w{64}"', "", page) for page in pages],
            "engine": list(map(str, Engine.get_default().dirs)),
            "static": finders.find("admin/js/actions.js"),
            "worker": worker.getvalue(),
            "caches": settings.CACHES,
            "logging": [logging.root.level, [handler.formatter._fmt for handler in logging.root.handlers]],
            "zone": timezone.get_current_timezone_name(),
        }
        self.stdout.write(json.dumps(found))
