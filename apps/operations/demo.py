"""Sample people and a little traffic, for `notifier up --demo`."""

import secrets
from typing import Any

from django.db import transaction

import notifier
from apps.catalog.builtin import STARTER
from apps.catalog.importing import import_catalog
from apps.recipients.models import Recipient

PERSON = "demo-en"
LIKES = 40
_PEOPLE = (
    (PERSON, "Sam Sample", "+12025550143", "en", "America/New_York"),
    ("demo-pt", "Maria Exemplo", "+12025550144", "pt-BR", "America/Sao_Paulo"),
    ("demo-fr", "Zoë Exemple", "+12025550145", "fr", "Europe/Paris"),
)


def ship_order() -> None:
    notifier.notify("order_shipped", PERSON, {"order_id": secrets.token_hex(2)})


def like_storm() -> None:
    like: dict[str, Any] = {"template_id": "post_liked", "user_id": PERSON, "collapse_key": "post-1"}
    notifier.notify_many(like | {"template_params": {"liker": f"Fan {number + 1}"}} for number in range(LIKES))


def safety_alert() -> None:
    notifier.notify("safety_alert", PERSON)


SCENES = {"order": ship_order, "likes": like_storm, "alert": safety_alert}


@transaction.atomic
def load() -> dict[str, Any]:
    """Load it all, the first time only, and return a send request to try."""
    if not Recipient.objects.filter(pk=PERSON).exists():
        import_catalog(STARTER.read_text("utf-8"))
        for user_id, name, phone, locale, zone in _PEOPLE:
            email = f"{user_id}@example.com"
            notifier.set_recipient(user_id, name=name, email=email, phone=phone, locale=locale, timezone=zone)
            notifier.register_device(user_id, "fcm", f"{user_id}-phone")
        notifier.set_recipient("demo-bounce", name="Gone Away", email="bounce@example.com")
        notifier.notify("order_shipped", "demo-bounce", {"order_id": "5e08"}, channels=["email"])
        notifier.set_preferences("demo-fr", categories={"marketing": {"push": False}})
        notifier.notify("order_shipped", "demo-pt", {"order_id": "7c21", "eta": "2027-07-09"})
        notifier.notify("login_code", "demo-fr", {"code": "482913"})
        notifier.notify_many({"template_id": "promotion", "user_id": person[0]} for person in _PEOPLE)
        like_storm()
        notifier.notify("safety_alert", "demo-pt")
        notifier.notify("driver_arriving", "demo-fr", {"minutes": 2}, collapse_key="ride-1")
    return {"template_id": "order_shipped", "user_id": PERSON, "template_params": {"order_id": "9f3a"}}
