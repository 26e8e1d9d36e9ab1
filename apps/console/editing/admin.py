"""The lists of templates and layouts, and the addresses of their editors."""

from collections import defaultdict
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.module_loading import import_string

from apps.catalog import translations
from apps.catalog.admin import CatalogAdmin
from apps.catalog.forms import NewLayoutForm
from apps.catalog.models import Layout, Template
from apps.console.editing import status
from apps.console.pages import ConsoleAdmin, adding
from notifier.vocabulary import CHANNEL_NAMES


class EditorAdmin(ConsoleAdmin, CatalogAdmin):  # type: ignore[misc]
    """Views are named, and imported on first use: they need the renderer, and every process loads the admin."""

    page: str
    routes: dict[str, str]

    def get_urls(self) -> list[URLPattern]:
        own = [
            self.route(f"<path:object_id>/{name.replace('_', '-')}/", name, self.serve, page=view)
            for name, view in self.routes.items()
        ]
        return [*own, *super().get_urls()]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST" and not self.has_change_permission(request):
            raise PermissionDenied
        return self.framed(request, self.serve, object_id=object_id, page=self.page)

    def serve(self, request: HttpRequest, object_id: str, page: str) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (obj := self.get_object(request, object_id)) is None:
            raise Http404(f"There is no such {self.opts.verbose_name}.")
        return adding(import_string(f"apps.console.editing.{page}")(request, obj), original=obj, is_fullwidth="1")


def _standing(sentence: str, obj: Template | Layout) -> str:
    edit = obj.last_edit and f"Edited by {obj.last_edit}"
    return format_html('<div>{}<div class="text-subtle text-xs">{}</div></div>', sentence, edit)


@admin.register(Template)
class TemplateAdmin(EditorAdmin):
    list_display = ("key", "category", "priority", "channels", "languages", "status")
    list_filter = ("category", "priority")
    search_fields = ("key",)
    list_after_template = "notifier/editing/list_note.html"  # type: ignore[assignment]
    page = "template_views.page"
    routes = {
        **{name: f"template_views.{name}" for name in ("preview", "save", "publish", "test", "test_outcome")},
        **{name: f"version_views.{name}" for name in ("versions", "roll_back")},
    }

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Callers depend on a template's key and params, so those come from a catalog file."""
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Template]:
        rows: QuerySet[Template] = super().get_queryset(request)
        return rows.select_related("category", "live").defer("imported")

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        expected = translations.catalog_locales()
        for template in changelist.result_list:
            template.expected_locales = expected
        return changelist

    def channels(self, template: Template) -> str:
        written = template.content.get(template.default_locale, ())
        return ", ".join(name for channel, name in CHANNEL_NAMES.items() if channel in written)

    def languages(self, template: Any) -> str:
        marked: dict[str, dict[str, None]] = defaultdict(dict)
        for name, mark in translations.marks(template, template.expected_locales).items():
            marked[mark][name.partition("/")[0]] = None
        locales = sorted(template.content, key=lambda locale: (locale != template.default_locale, locale))
        return render_to_string("notifier/editing/languages.html", {"locales": locales, "marked": dict(marked)})

    def status(self, template: Template) -> str:
        return _standing(status.of_template(template), template)


@admin.register(Layout)
class LayoutAdmin(EditorAdmin):
    form = NewLayoutForm
    list_display = ("key", "format", "status")
    page = "layout_views.page"
    routes = {name: f"layout_views.{name}" for name in ("preview", "save", "publish")}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Once published, templates may name it."""
        return not (obj and obj.live) and bool(super().has_delete_permission(request, obj))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.edited(request.user.get_username())
        super().save_model(request, obj, form, change)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context.update(show_save_and_continue=False, show_save_and_add_another=False)
        return super().render_change_form(request, context, *args, **kwargs)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return redirect("admin:notifier_catalog_layout_change", obj.pk)

    def status(self, layout: Layout) -> str:
        return _standing(status.of_layout(layout), layout)
