"""The login page, which stands in place of the admin's own, and the page for those who may not go further."""

from math import ceil
from typing import Any

from django.contrib import admin
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from unfold.forms import AuthenticationForm

from apps.console.signin import limits
from notifier.conf import conf


class Login(LoginView):
    form_class = AuthenticationForm
    template_name = "notifier/login.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if admin.site.has_permission(request):
            return redirect("admin:index")
        return super().get(request, *args, **kwargs)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if seconds := limits.wait(request, request.POST.get("username", "")):
            context = self.get_context_data(form=AuthenticationForm(request), minutes=ceil(seconds / 60))
            return self.render_to_response(context, status=429, headers={"Retry-After": str(seconds)})
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        if conf().uses_allauth:
            from allauth.account.utils import perform_login

            response: HttpResponse = perform_login(self.request, form.get_user(), redirect_url=self.get_success_url())
        else:
            response = super().form_valid(form)
        limits.remember(response, form.get_user().get_username())
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        page = {
            "title": "Log in",
            "app_path": self.request.get_full_path(),
            "username": self.request.user.get_username(),
            "oidc": bool(conf().oidc_issuer),
        }
        return super().get_context_data(**kwargs) | admin.site.each_context(self.request) | page


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render(
        request, "notifier/forbidden.html", admin.site.each_context(request) | {"title": "Not allowed"}, status=403
    )
