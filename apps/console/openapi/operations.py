"""Every operation of the HTTP API. The examples fit the starter catalog."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from apps.campaigns import views as campaigns
from apps.campaigns.plans import Plan, TopicSend
from apps.console.openapi import answers
from apps.console.openapi.answers import Page
from apps.history import views as history
from apps.inbox import views as inbox
from apps.inbox.marking import Selection
from apps.intake import views as intake
from apps.intake.requests import Batch, CancelRequest, SendRequest
from apps.operations.views import ExportView, MetricsView, PersonView
from apps.receipts import views as receipts
from apps.recipients import views as recipients
from apps.recipients.devices import Registration, Removal
from apps.recipients.locations import Position
from apps.recipients.preferences import Choices
from apps.recipients.profiles import Profile
from apps.recipients.tokens import Wish
from notifier.api import ApiView
from notifier.results import Cancellation, Explanation, Report


@dataclass(frozen=True)
class Operation:
    id: str
    request: str
    """The method and the path."""
    summary: str
    view: type[ApiView] | None
    """It says which bearers open the operation. None if it takes no bearer."""
    _: KW_ONLY
    details: str = ""
    scopes: tuple[str, ...] = ()
    """Where the method asks for more than its view does."""
    further_scopes: tuple[str, ...] = ()
    """Those that a key needs as well."""
    query: Any = None
    body: Any = None
    body_optional: bool = False
    examples: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200
    answer: Any = None
    """The type of a JSON answer."""
    media: tuple[str, ...] = ()
    """The types of an answer that is not JSON."""
    idempotent: bool = False
    errors: tuple[int, ...] = ()
    """Beyond those that follow from the rest."""
    responses: Mapping[int, tuple[str, Any]] = field(default_factory=dict)
    """Further JSON answers: when each is given, and its type."""


_ID = "0198f1c2-7a00-7000-8000-000000000000"
PATH_EXAMPLES = {"user_id": "u_88213", "key": "post-42", "notification_id": _ID, "campaign_id": _ID, "provider": "text"}

_ORDER = {"template_id": "order_shipped", "user_id": "u_88213", "template_params": {"order_id": "9f3a"}}
_PERSON = {"name": "Ana", "email": "ana@example.com", "phone": "+12025550143", "timezone": "Europe/Lisbon"}
_CODE = {"template_id": "login_code", "user_id": "u_88213", "template_params": {"code": "123456"}}
_PROMOTION = {"template_id": "promotion", "template_params": {"percent": 20}}
_TRIANGLE = [[-9.2, 38.7], [-9.1, 38.7], [-9.1, 38.8], [-9.2, 38.7]]
_USER = "/api/v1/users/{user_id}"
_PATCH = "A key that is left out keeps its value, and `null` clears it. An unknown person is created."

_NOTIFICATIONS = (
    Operation(
        "notify",
        "POST /api/v1/notifications",
        "Send a notification",
        intake.NotificationsView,
        details="It answers once the request is committed. An unknown person is created.",
        scopes=("send",),
        body=SendRequest,
        examples={
            "An order update": _ORDER | {"event_id": "order-9f3a-shipped"},
            "To a new person": _ORDER | {"recipient": _PERSON},
            "A code to a new address": _CODE | {"to": {"email": "ana.new@example.com"}},
            "With an attachment": _ORDER | {"attachments": [{"filename": "note.txt", "content": "VGhhbmtzIQ=="}]},
        },
        status=202,
        answer=intake.Receipt,
        idempotent=True,
    ),
    Operation(
        "list_notifications",
        "GET /api/v1/notifications",
        "List notifications, newest first",
        intake.NotificationsView,
        scopes=("history",),
        query=history.HistoryQuery,
        answer=Page[history.HistoryEntry],
    ),
    Operation(
        "get_status",
        "GET /api/v1/notifications/{notification_id}/status",
        "Read a notification's status",
        history.StatusView,
        details="The overall status is the best of its deliveries', and `queued` before it has any.",
        answer=Report,
    ),
    Operation(
        "notify_many",
        "POST /api/v1/notifications/batch",
        "Send many notifications",
        intake.BatchView,
        details="The results are in the order of the requests. Each is a receipt or a problem.",
        body=Batch,
        examples={"Two notifications": {"notifications": [_ORDER, _CODE]}},
        answer=answers.BatchResults,
    ),
    Operation(
        "cancel",
        "POST /api/v1/notifications/cancel",
        "Cancel what has not left",
        campaigns.CancelView,
        details="Give either `cancel_key` or `notification_id`, which may be a topic send's id.",
        body=CancelRequest,
        examples={"By key": {"cancel_key": "order-9f3a"}},
        answer=Cancellation,
        errors=(404,),
    ),
    Operation(
        "explain",
        "POST /api/v1/notifications/explain",
        "Ask what would go out now, and why",
        intake.ExplainView,
        details="Nothing is sent or stored. `event_id` and `scheduled_for` have no effect.",
        body=SendRequest,
        examples={"An order update": _ORDER},
        answer=Explanation,
    ),
)

_RECIPIENTS = (
    Operation("get_recipient", f"GET {_USER}", "Read a person", PersonView, answer=answers.Recipient),
    Operation(
        "set_recipient",
        f"PUT {_USER}",
        "Create or change a person",
        PersonView,
        details=_PATCH,
        body=Profile,
        examples={"A customer": _PERSON | {"locale": "pt", "attributes": {"plan": "pro"}}},
        answer=answers.Recipient,
    ),
    Operation(
        "erase_recipient",
        f"DELETE {_USER}",
        "Erase a person",
        PersonView,
        details="Their opt-outs and blocks are kept, under a keyed hash.",
        status=204,
    ),
    Operation(
        "export_recipient",
        f"GET {_USER}/export",
        "Export what is kept about a person",
        ExportView,
        details="It is one object. For an unknown person, `profile` is `null`.",
        further_scopes=("history",),
        answer=dict[str, Any],
    ),
    Operation(
        "issue_token",
        f"POST {_USER}/token",
        "Issue a user token",
        recipients.TokenView,
        details="Hand it to that person's own browser or app.",
        body=Wish,
        body_optional=True,
        examples={"For an hour": {"expires_in": 3600}},
        answer=answers.Token,
    ),
    Operation(
        "set_location",
        f"PUT {_USER}/location",
        "Say where a person is",
        recipients.LocationView,
        body=Position,
        examples={"Lisbon": {"lat": 38.72, "lng": -9.14}},
        answer=answers.Location,
    ),
    Operation(
        "forget_location", f"DELETE {_USER}/location", "Forget where a person is", recipients.LocationView, status=204
    ),
)

_DEVICES = (
    Operation(
        "list_devices",
        f"GET {_USER}/devices",
        "List a person's devices",
        recipients.DevicesView,
        answer=Page[answers.Device],
    ),
    Operation(
        "register_device",
        f"POST {_USER}/devices",
        "Register a device",
        recipients.DevicesView,
        details="A token has one owner at a time. Registering it again updates `last_seen_at`.",
        body=Registration,
        examples={"Android": {"platform": "fcm", "token": "token-from-the-app", "app_version": "4.2"}},
        status=201,
        answer=answers.Device,
    ),
    Operation(
        "remove_device",
        f"DELETE {_USER}/devices",
        "Remove a device",
        recipients.DevicesView,
        details="A client that cannot send a body with DELETE may give the same fields in the query string.",
        body=Removal,
        examples={"By token": {"token": "token-from-the-app"}},
        status=204,
    ),
)

_PREFERENCES = (
    Operation(
        "get_preferences",
        f"GET {_USER}/preferences",
        "Read what a person has chosen",
        recipients.PreferencesView,
        answer=answers.Preferences,
    ),
    Operation(
        "set_preferences",
        f"PUT {_USER}/preferences",
        "Change what a person has chosen",
        recipients.PreferencesView,
        details=_PATCH,
        body=Choices,
        examples={
            "Less marketing": {
                "categories": {"marketing": {"email": False}},
                "muted_templates": ["post_liked"],
                "hourly_caps": {"push": 3},
                "quiet_hours": {"start": "22:00", "end": "07:00"},
            }
        },
        answer=answers.Preferences,
    ),
    Operation(
        "list_consent_changes",
        f"GET {_USER}/preferences/history",
        "List changes of consent, newest first",
        recipients.ConsentHistoryView,
        query=recipients.PageQuery,
        answer=Page[answers.ConsentChange],
    ),
)

_SUBSCRIBER = "/api/v1/topics/{key}/subscribers/{user_id}"
_TOPICS = (
    Operation("subscribe", f"PUT {_SUBSCRIBER}", "Add a person to a topic", recipients.SubscriberView, status=204),
    Operation("unsubscribe", f"DELETE {_SUBSCRIBER}", "Take a person out of it", recipients.SubscriberView, status=204),
    Operation(
        "notify_topic",
        "POST /api/v1/topics/{key}/notifications",
        "Send to a topic's subscribers",
        campaigns.TopicSendView,
        body=TopicSend,
        examples={"A like": {"template_id": "post_liked", "template_params": {"liker": "Ana"}, "exclude": ["u_ana"]}},
        status=202,
        answer=campaigns.TopicReceipt,
        idempotent=True,
    ),
)

_ACTIONS = {
    "start": "Start or schedule a draft",
    "pause": "Pause a campaign",
    "resume": "Resume a paused campaign",
    "cancel": "Cancel a campaign",
    "resend": "Start a campaign to those whom an ended one failed to reach",
}
_CAMPAIGNS = (
    Operation(
        "create_campaign",
        "POST /api/v1/campaigns",
        "Draft a campaign",
        campaigns.CampaignsView,
        details="Nothing is sent until it is started. Give either `template_id` or `variants`.",
        body=Plan,
        examples={
            "To everyone": {"name": "Spring", **_PROMOTION, "audience": {"all": True}},
            "Weekly, by attribute": {
                "name": "Mondays",
                **_PROMOTION,
                "audience": {"attributes": {"plan": ["pro", "team"], "orders": {"gte": 3}}},
                "repeat": {"cron": "0 9 * * MON", "timezone": "Europe/Lisbon"},
            },
            "In a circle": {
                "name": "Nearby",
                **_PROMOTION,
                "audience": {"area": {"lat": 38.72, "lng": -9.14, "radius_km": 5}},
            },
            "In a polygon": {
                "name": "Lisbon",
                **_PROMOTION,
                "audience": {"area": {"type": "Polygon", "coordinates": [_TRIANGLE]}},
            },
        },
        status=201,
        answer=answers.Campaign,
        idempotent=True,
    ),
    Operation(
        "get_campaign",
        "GET /api/v1/campaigns/{campaign_id}",
        "Read the progress of a campaign or a topic send",
        campaigns.CampaignView,
        answer=answers.Campaign,
    ),
    *(
        Operation(
            f"{action}_campaign",
            f"POST /api/v1/campaigns/{{campaign_id}}/{action}",
            summary,
            campaigns.ActionView,
            details="Repeating it changes nothing.",
            answer=answers.Campaign,
            errors=(409,),
        )
        for action, summary in _ACTIONS.items()
    ),
)

_MARKS = {
    "seen": "Mark items seen",
    "read": "Mark items read",
    "unread": "Mark items unread",
    "archive": "Archive items",
}
_INBOX = (
    Operation(
        "list_inbox",
        "GET /api/v1/inbox",
        "List in-app items, newest first",
        inbox.ListView,
        query=inbox.ListQuery,
        answer=answers.Inbox,
    ),
    *(
        Operation(
            f"mark_{mark}",
            f"POST /api/v1/inbox/{mark}",
            summary,
            receipts.MarkView,
            body=Selection,
            examples={"Some items": {"ids": [_ID]}, "All up to one": {"up_to": _ID}},
            answer=receipts.Unread,
        )
        for mark, summary in _MARKS.items()
    ),
    Operation(
        "get_switches",
        "GET /api/v1/inbox/preferences",
        "Read what a preferences panel shows",
        inbox.SwitchesView,
        answer=inbox.Switches,
    ),
    Operation(
        "acknowledge",
        "POST /api/v1/receipts",
        "Acknowledge a push or an in-app item",
        receipts.AcknowledgeView,
        body=receipts.Acknowledgement,
        examples={"Opened": {"delivery_id": _ID, "event": "opened"}},
        status=202,
        answer=receipts.Acknowledged,
        errors=(404,),
    ),
)

_SIGNED = "The body is in the vendor's own format, and the vendor's signature is the credential."
_WEBHOOKS = (
    Operation(
        "take_receipts",
        "POST /webhooks/{provider}",
        "Take a provider's receipts",
        None,
        details=_SIGNED,
        status=204,
        errors=(400, 403, 413, 503),
    ),
    Operation(
        "take_reply",
        "POST /webhooks/{provider}/inbound",
        "Take a reply to an SMS",
        None,
        details=_SIGNED,
        media=("text/xml", "text/plain"),
        errors=(400, 403, 413, 503),
    ),
)

_MONITORING = (
    Operation("alive", "GET /healthz", "Is the process alive?", None, answer=answers.Health),
    Operation(
        "ready",
        "GET /readyz",
        "Can it accept notifications?",
        None,
        answer=answers.Health,
        responses={503: ("The database does not answer.", answers.Health)},
    ),
    Operation("metrics", "GET /metrics", "Read the Prometheus metrics", MetricsView, media=("text/plain",)),
)

GROUPS = {
    "Notifications": _NOTIFICATIONS,
    "Recipients": _RECIPIENTS,
    "Devices": _DEVICES,
    "Preferences": _PREFERENCES,
    "Topics": _TOPICS,
    "Campaigns": _CAMPAIGNS,
    "Inbox": _INBOX,
    "Provider webhooks": _WEBHOOKS,
    "Monitoring": _MONITORING,
}
