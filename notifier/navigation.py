"""The admin's sidebar and account menu."""

from typing import Any

from django.apps import apps
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse

from notifier.conf import conf

_SECTIONS = {
    "Messages": [
        ("Deliveries", "send", "notifier_history", "delivery"),
        ("Recipients", "contacts", "notifier_recipients", "recipient"),
        ("Replies", "forum", "notifier_recipients", "reply"),
        ("Dead letters", "report", "notifier_delivery", "deadletter"),
    ],
    "Outreach": [
        ("Campaigns", "campaign", "notifier_campaigns", "campaign"),
        ("Imports", "upload_file", "notifier_campaigns", "import"),
    ],
    "Content": [
        ("Templates", "description", "notifier_catalog", "template"),
        ("Layouts", "web", "notifier_catalog", "layout"),
        ("Categories", "label", "notifier_catalog", "category"),
    ],
    "Developers": [
        ("API keys", "key", "notifier_intake", "apikey"),
        ("Webhooks", "webhook", "notifier_operations", "webhookendpoint"),
    ],
    "Staff": [("Users", "person", "auth", "user"), ("Groups", "group", "auth", "group")],
}


def navigation(request: HttpRequest) -> list[dict[str, Any]]:
    """Only what this person may open. Unfold leaves out a section that has no items."""
    sections = {"": [{"title": "Dashboard", "icon": "dashboard", "link": reverse("admin:index")}]}
    for section, pages in _SECTIONS.items():
        sections[section] = [
            {"title": title, "icon": icon, "link": reverse(f"admin:{app}_{model}_changelist")}
            for title, icon, app, model in pages
            if _may_open(request, app, model)
        ]
    if request.user.has_perm("notifier_intake.view_apikey"):
        docs = f"{get_script_prefix()}api/v1/docs"
        sections["Developers"].append({"title": "API reference", "icon": "menu_book", "link": docs})
        if conf().sandbox_url:
            sections["Developers"].append({"title": "Sandbox", "icon": "science", "link": reverse("sandbox")})
    return [{"title": section, "items": items} for section, items in sections.items()]


def account_links(request: Any) -> list[dict[str, str]]:
    links = {}
    if request.user.is_authenticated and request.user.has_usable_password():
        links["Change password"] = "admin:password_change"
    if conf().totp != "off":
        links["Two-factor authentication"] = "mfa_index"
    return [{"title": title, "link": reverse(name)} for title, name in links.items()]


def _may_open(request: HttpRequest, app: str, name: str) -> bool:
    from django.contrib import admin

    model = apps.get_app_config(app).models.get(name)
    return bool(
        model and admin.site.is_registered(model) and admin.site.get_model_admin(model).has_view_permission(request)
    )


SIDEBAR: dict[str, Any] = {"navigation": navigation}
