from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.campaigns.imports import lifecycle, report
from apps.campaigns.imports.checking import Summary
from apps.campaigns.imports.forms import UploadForm
from apps.campaigns.imports.lifecycle import Status
from apps.campaigns.imports.models import Import
from apps.recipients.browsing import BrowsingAdmin, moment
from notifier.validation import storable

FAULTS_SHOWN = 20
STALLED_AFTER = timedelta(seconds=15)


@admin.register(Import)
class ImportAdmin(BrowsingAdmin):
    list_display = ("filename", "status", "rows_imported", "bad_rows", "topic", "uploaded_by", "uploaded")
    ordering = ("-id",)
    search_fields = ()  # type: ignore[assignment]
    fields = ("filename",)
    change_form_template = "notifier/imports/import.html"

    def rows_imported(self, job: Import) -> str:
        return f"{job.written:,}"

    def bad_rows(self, job: Import) -> str:
        return f"{Summary(**job.summary).bad:,}"

    def uploaded(self, job: Import) -> str:
        return moment(job.created_at)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return queryset, False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("notifier_campaigns.add_import")

    def has_view_permission(self, request: HttpRequest, obj: Import | None = None) -> bool:
        return self.has_add_permission(request) or bool(super().has_view_permission(request, obj))

    def get_urls(self) -> list[URLPattern]:
        views = {"confirm": require_POST(self.confirm), "cancel": require_POST(self.cancel), "download": self.download}
        own = [
            path(f"<int:pk>/{name}/", self.admin_site.admin_view(view), name=f"notifier_campaigns_import_{name}")
            for name, view in views.items()
        ]
        return [*own, *super().get_urls()]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        if form.is_valid():
            options = dict(form.cleaned_data)
            file = options.pop("file")
            job = Import(filename=storable(file.name), size=file.size, uploaded_by=str(request.user), **options)
            lifecycle.upload(job, file)
            self.log_addition(request, job, "Uploaded.")
            return _page_of(job)
        page = {"title": "Import recipients", "opts": self.opts, "form": form}
        return TemplateResponse(request, "notifier/imports/upload.html", self.admin_site.each_context(request) | page)

    def describe(self, request: HttpRequest, obj: Import) -> dict[str, Any]:
        summary = Summary(**obj.summary)
        checking, working = obj.status == Status.CHECKING, obj.status in (Status.CHECKING, Status.WRITING)
        done, total = (obj.checked_bytes, obj.size) if checking else (obj.written, summary.good)
        return {
            "summary": summary,
            "uploaded": self.uploaded(obj),
            "working": working,
            "stalled": working and timezone.now() - obj.changed_at > STALLED_AFTER,
            "percent": 100 * done // max(total, 1),
            "checked": summary.good + summary.bad,
            "faults": obj.faults.order_by("line").defer("cells")[:FAULTS_SHOWN],
        }

    def confirm(self, request: HttpRequest, pk: int) -> HttpResponse:
        job = _found(pk, allowed=self.has_add_permission(request))
        if lifecycle.confirm(job):
            self.log_change(request, job, "Confirmed.")
        else:
            messages.warning(request, "This import is not waiting to be confirmed.")
        return _page_of(job)

    def cancel(self, request: HttpRequest, pk: int) -> HttpResponse:
        job = _found(pk, allowed=self.has_add_permission(request))
        if lifecycle.end(job, Status.CANCELLED, f"{request.user} cancelled it."):
            self.log_change(request, job, "Cancelled.")
        else:
            messages.warning(request, "This import had already ended.")
        return _page_of(job)

    def download(self, request: HttpRequest, pk: int) -> StreamingHttpResponse:
        job = _found(pk, allowed=self.has_view_permission(request))
        headers = {"Content-Disposition": 'attachment; filename="bad-rows.csv"'}
        return StreamingHttpResponse(report.bad_rows(job), content_type="text/csv; charset=utf-8", headers=headers)


def _found(pk: int, *, allowed: bool) -> Import:
    if not allowed:
        raise PermissionDenied
    return get_object_or_404(Import, pk=pk)


def _page_of(job: Import) -> HttpResponse:
    return HttpResponseRedirect(reverse("admin:notifier_campaigns_import_change", args=[job.pk]))
