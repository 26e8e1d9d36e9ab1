"""Django settings for Notifier as a service of its own. They are the production settings."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from notifier import installed, logs
from notifier.conf import conf
from notifier.navigation import SIDEBAR, account_links

_public = urlsplit(conf().public_url)
_https = _public.scheme == "https"

SECRET_KEY = conf().secret_key
SECRET_KEY_FALLBACKS = list(conf().old_secret_keys)
# Links are built from NOTIFIER_PUBLIC_URL, never from a request, so backends may call by any internal name.
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if _public.netloc else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SESSION_COOKIE_NAME = "notifier_session"
CSRF_COOKIE_NAME = "notifier_csrf"
APPEND_SLASH = False
if _https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SILENCED_SYSTEM_CHECKS = [
        # TLS ends at a proxy, which redirects browsers. Backends and health checks call over plain http.
        "security.W008",
        # HSTS for subdomains and preloading bind a whole domain. Notifier has one host name in somebody else's.
        "security.W005",
        "security.W021",
    ]

DATABASES: dict[str, Any] = {"default": {"ENGINE": "django.db.backends.postgresql"}}
if conf().database_url:
    DATABASES["default"] = dj_database_url.parse(conf().database_url, conn_max_age=600, conn_health_checks=True)
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = conf().transaction_pooling
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        # A connection that has died silently is given up within half a minute, instead of hours.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 30_000,
        "prepare_threshold": None if conf().transaction_pooling else 5,
        **DATABASES["default"].get("OPTIONS", {}),
    }

CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "limits": {"BACKEND": "apps.recipients.hosted.throttle.SharedCache", "LOCATION": "limits"},
}
RATELIMIT_USE_CACHE = "limits"
RATELIMIT_FAIL_OPEN = True

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    *installed.LIBRARIES,
    *installed.APPS,
    "apps.sandbox",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "notifier.urls"
TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # Outside the app's own folder of templates, so that a host project's login pages stay as they are.
        "DIRS": [Path(__file__).parent.parent / "apps/console/signin/templates"],
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": list(installed.CONTEXT_PROCESSORS)},
    }
]

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

if conf().uses_allauth:
    _allauth = ["allauth", "allauth.account"]
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    # allauth counts wrong codes and remembers used ones here, which every web process must see.
    CACHES["default"] = CACHES["limits"]
    ACCOUNT_ADAPTER = "apps.console.signin.accounts.Accounts"
    ACCOUNT_EMAIL_VERIFICATION = "none"
    ACCOUNT_DEFAULT_HTTP_PROTOCOL = _public.scheme
    # By account alone: allauth would take all who come through a proxy for one address.
    ACCOUNT_RATE_LIMITS = {"login_failed": "5/5m/key"}
    if conf().totp != "off":
        _allauth.append("allauth.mfa")
        MIDDLEWARE.append("apps.console.signin.totp.require_code")
        TEMPLATES[0]["OPTIONS"]["context_processors"].append("apps.console.signin.totp.admin_theme")
        MFA_ADAPTER = "apps.console.signin.totp.Codes"
        MFA_TOTP_ISSUER = "Notifier"
        MFA_TOTP_TOLERANCE = 1
    if conf().oidc_issuer:
        _allauth += ["allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
        SOCIALACCOUNT_ADAPTER = "apps.console.signin.oidc.Issuer"
        _client = {
            "provider_id": "oidc",
            "client_id": conf().oidc_client_id,
            "secret": conf().oidc_client_secret,
            "settings": {"server_url": conf().oidc_issuer, "oauth_pkce_enabled": True},
        }
        SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_client]}}
    # Before the console, which takes their pages out of the admin.
    _at = INSTALLED_APPS.index("apps.catalog")
    INSTALLED_APPS[_at:_at] = _allauth

TIME_ZONE = "UTC"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

UNFOLD = {
    "SITE_TITLE": "Notifier",
    "SITE_HEADER": "Notifier",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": f"{STATIC_URL}notifier/icon.svg"}],
    "SIDEBAR": SIDEBAR,
    "ACCOUNT": {"navigation": account_links},
    "DASHBOARD_CALLBACK": "apps.console.dashboard.admin.with_dashboard",
}

LOGGING = logs.configuration(conf().log_level, conf().log_format)
