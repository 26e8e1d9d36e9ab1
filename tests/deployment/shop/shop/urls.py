from django.apps import apps
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.urls import include, path

from notifier import notify


@login_not_required
def order(request, ref):
    accepted = notify("receipt", "u1", {"ref": ref}, channels=["sms"], recipient={"phone": "+13035550001"})
    if ref == "declined":
        raise ValueError("The card was declined.")
    return HttpResponse(accepted.id)


urlpatterns = [path("admin/", admin.site.urls), path("order/<ref>", order)]
if apps.is_installed("notifier.host"):
    urlpatterns.append(path("notifier/", include("notifier.host.urls")))
