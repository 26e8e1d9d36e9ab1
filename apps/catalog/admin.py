"""Categories. Templates and layouts are edited in `apps.console.editing`, which needs history and sending."""

from contextlib import nullcontext
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from apps.catalog import forms
from apps.catalog.models import Category, changing_catalog
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS, KINDS


@admin.register(Category)
class CategoryAdmin(ModelAdmin):
    form = forms.CategoryForm
    list_display = ("name", "key", "kind", "default_channels", "hourly_caps")
    actions = None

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
