"""Categories. Templates and layouts are edited in `apps.console.editing`, which needs history and sending."""

from contextlib import nullcontext
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from apps.catalog import forms
from apps.catalog.models import Category, changing_catalog
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS, KINDS


class CatalogAdmin(ModelAdmin):
    """Postgres raises an error if it is asked for text with a NUL."""

    actions = None

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        return None if "\x00" in object_id else super().get_object(request, object_id, from_field)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return "\x00" not in value and bool(super().lookup_allowed(lookup, value, request))


@admin.register(Category)
class CategoryAdmin(CatalogAdmin):
    form = forms.CategoryForm
    list_display = ("name", "key", "kind", "default_channels", "hourly_caps")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Not the first kind, transactional, which no general opt-out stops."""
        return {"kind": "marketing"}

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Saving writes the whole row, so nothing may change it between reading it and then."""
        with changing_catalog() if request.method == "POST" else nullcontext():
            return super().changeform_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.edited(request.user.get_username())
        super().save_model(request, obj, form, change)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        """A new category starts with the caps of its kind."""
        if obj and not self.has_change_permission(request, obj):
            return ("key", "name", "kind", "default_channels", "hourly_caps")
        return ("key", "name", "kind", "on_by_default", *([*forms.CAP_FIELDS.values(), "seen"] if obj else ()))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        """The kind decides which consent rules apply, and whether callers may send as critical."""
        return ("key", "kind") if obj else ()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.key in KINDS) and bool(super().has_delete_permission(request, obj))

    @admin.display(description="On by default")
    def default_channels(self, category: Category) -> str:
        return ", ".join(CHANNEL_NAMES[channel] for channel in CHANNELS if category.defaults.get(channel)) or "Nothing"

    def hourly_caps(self, category: Category) -> str:
        capped = [channel for channel in CHANNELS if channel in category.caps]
        return ", ".join(f"{CHANNEL_NAMES[channel]} {category.caps[channel]}" for channel in capped) or "None"
