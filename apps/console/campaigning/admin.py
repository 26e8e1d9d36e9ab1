"""The list of campaigns, and the addresses of their pages."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.urls import URLPattern
from django.utils.module_loading import import_string
from unfold.decorators import display

from apps.campaigns.models import Campaign
from apps.console.campaigning.access import may, rights
from apps.console.pages import ConsoleAdmin, adding
from apps.recipients.browsing import BrowsingAdmin, moment, typed

_ROUTES = {
    "draft_views": ("edit",),
    "review_views": ("reach", "preview", "frame", "test", "test_outcome", "start"),
    "live_views": ("standing", "failures", "pause", "resume", "cancel", "resend", "export"),
}
_COLOURS = {
    "Scheduled": "primary",
    "Running": "info",
    "Paused": "warning",
    "Finished": "success",
    "Cancelled": "danger",
}


class Kind(admin.SimpleListFilter):
    """There may be millions of topic sends, so they are listed only when asked for."""

    title = parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("runs", "Runs of repeating campaigns"), ("topics", "Topic sends")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        return iter([default | {"display": "Campaigns"}, *others])

    def queryset(self, request: HttpRequest, queryset: QuerySet[Campaign]) -> QuerySet[Campaign]:
        if self.value() == "topics":
            return queryset.exclude(topic="")
        return (
            queryset.filter(series__isnull=False) if self.value() == "runs" else queryset.filter(topic="", series=None)
        )


@admin.register(Campaign)
class CampaignAdmin(ConsoleAdmin, BrowsingAdmin):  # type: ignore[misc]
    """Views are named, and imported on first use: they need the renderer, and every process loads the admin."""

    list_display = ("name", "state", "reached", "started", "next_sends", "created")
    list_filter = (Kind, "status")
    ordering = ("-id",)
    search_fields = fields = ("name",)
    search_help_text = "Name, or the key of a topic"

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("request")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in ("kind", "status__exact", "series") and value.isprintable()

    def search(self, request: HttpRequest, rows: QuerySet[Campaign]) -> QuerySet[Campaign]:
        if "\x00" in (text := typed(request)):
            return rows.none()
        return rows.filter(topic=text) if request.GET.get("kind") == "topics" else rows.filter(name__icontains=text)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return may(request, "add")

    def get_urls(self) -> list[URLPattern]:
        own = [
            self.route(f"<uuid:pk>/{name.replace('_', '-')}/", name, self.serve, page=f"{module}.{name}")
            for module, names in _ROUTES.items()
            for name in names
        ]
        return [*own, *super().get_urls()]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self.framed(request, _show, page="draft_views.add", campaign=None)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        return self.framed(request, self.serve, pk=object_id)

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        return self.framed(request, self.serve, pk=object_id, page="draft_views.delete")

    def serve(self, request: HttpRequest, pk: object, page: str = "") -> Any:
        campaign = self._find(request, pk)
        usual = "review_views.page" if campaign.status == Campaign.Status.DRAFT else "live_views.page"
        return _show(request, page or usual, campaign)

    def _find(self, request: HttpRequest, pk: object) -> Campaign:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            return Campaign.objects.get(pk=UUID(str(pk)))
        except (ValueError, Campaign.DoesNotExist):
            raise Http404("There is no such campaign.") from None

    @display(description="Status", label=_COLOURS)
    def state(self, campaign: Campaign) -> str:
        return campaign.get_status_display()

    @admin.display(description="People so far")
    def reached(self, campaign: Campaign) -> str | None:
        return f"{campaign.people:,}" if campaign.started_at else None

    def started(self, campaign: Campaign) -> str | None:
        return moment(campaign.started_at) if campaign.started_at else None

    def next_sends(self, campaign: Campaign) -> str | None:
        return moment(campaign.next_at) if campaign.next_at else None

    def created(self, campaign: Campaign) -> str:
        return moment(campaign.created_at)


def _show(request: HttpRequest, page: str, campaign: Campaign | None) -> Any:
    response = import_string(f"apps.console.campaigning.{page}")(request, campaign)
    colour = campaign and _COLOURS.get(campaign.get_status_display())
    return adding(response, original=campaign, colour=colour, may=rights(request))
