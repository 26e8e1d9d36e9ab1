"""Of allauth's pages only these exist: none signs up, resets a password or changes an email."""

from django.urls import URLPattern, URLResolver, include, path
from django.views.decorators.http import require_POST

from apps.console.signin.views import Login
from notifier.conf import conf

urlpatterns: list[URLPattern | URLResolver] = [path("login/", Login.as_view(), name="account_login")]

if conf().totp != "off":
    from allauth.account import views as account

    urlpatterns += [
        path("account/logout/", account.logout, name="account_logout"),
        path("account/confirm/", account.reauthenticate, name="account_reauthenticate"),
        path("account/2fa/", include("allauth.mfa.urls")),
    ]

if conf().oidc_issuer:
    from allauth.socialaccount.providers.openid_connect import views as oidc

    from apps.console.signin.oidc import publicly

    _provider = {"provider_id": "oidc"}
    urlpatterns += [
        path("account/oidc/", require_POST(publicly(oidc.login)), _provider, name="openid_connect_login"),
        path("account/oidc/callback/", publicly(oidc.callback), _provider, name="openid_connect_callback"),
    ]
