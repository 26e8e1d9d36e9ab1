"""The groups that Notifier ships."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db import transaction

from apps.console.models import Role


def _may(app: str, model: str, verbs: str) -> set[str]:
    return {f"notifier_{app}.{verb}_{model}" for verb in verbs.split()}


_DASHBOARD = _may("console", "dashboard", "view")
_CONTENT = (
    _may("catalog", "template", "view change publish")
    | _may("catalog", "layout", "view add change delete")
    | _may("catalog", "category", "view")
)
_HISTORY = _may("history", "delivery", "view")

ROLES = {
    "Editor": _DASHBOARD | _CONTENT | _may("campaigns", "campaign", "view add change delete start"),
    "Support": _DASHBOARD
    | _may("history", "delivery", "view resend cancel")
    | _may("recipients", "recipient", "view opt_out")
    | _may("recipients", "block", "lift")
    | _may("recipients", "reply", "view")
    | _may("catalog", "template", "view")
    | _may("campaigns", "campaign", "view"),
    "Operator": _DASHBOARD
    | _HISTORY
    | _may("delivery", "pause", "view add delete")
    | _may("delivery", "deadletter", "view change")
    | _may("campaigns", "campaign", "view"),
    "Engineer": _DASHBOARD
    | _CONTENT
    | _HISTORY
    | _may("catalog", "category", "add change delete")
    | _may("intake", "apikey", "view add change")
    | _may("operations", "webhookendpoint", "view add change delete")
    | _may("campaigns", "import", "view add")
    | _may("campaigns", "campaign", "view export"),
}


@transaction.atomic
def install() -> None:
    """Make each group once, and give it each permission once: what staff rename, take away or delete stays so."""
    labels = {name.partition(".")[0] for names in ROLES.values() for name in names}
    # Django makes permissions app by app, and a host project may list this one before the others.
    for label in labels:
        create_permissions(apps.get_app_config(label), verbosity=0)
    rows = Permission.objects.filter(content_type__app_label__in=labels)
    existing = {
        f"{label}.{code}": pk for label, code, pk in rows.values_list("content_type__app_label", "codename", "pk")
    }
    for name, wanted in ROLES.items():
        role, new = Role.objects.get_or_create(name=name)
        if new:
            # A host project's group of the same name is not ours to give rights to.
            taken = Group.objects.filter(name=name).exists()
            role.group = Group.objects.get_or_create(name=f"Notifier {name}" if taken else name)[0]
        fresh = sorted(wanted.intersection(existing).difference(role.granted))
        if role.group:
            role.group.permissions.add(*(existing[permission] for permission in fresh))
        role.granted += fresh
        role.save()
