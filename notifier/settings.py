"""Django settings for Notifier as a service of its own. They are the production settings."""

from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from notifier.conf import conf
from notifier.navigation import SIDEBAR

_public = urlsplit(conf().public_url)
_https = _public.scheme == "https"

SECRET_KEY = conf().secret_key
# Links are built from NOTIFIER_PUBLIC_URL, never from a request, so backends may call by any internal name.
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if _public.netloc else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SESSION_COOKIE_NAME = "notifier_session"
CSRF_COOKIE_NAME = "notifier_csrf"
APPEND_SLASH = False

DATABASES: dict[str, Any] = {"default": {"ENGINE": "django.db.backends.postgresql"}}
if conf().database_url:
    DATABASES["default"] = dj_database_url.parse(conf().database_url, conn_max_age=600, conn_health_checks=True)
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": 5,
        # A connection that has died silently is given up within half a minute, instead of hours.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 30_000,
        "prepare_threshold": 5,
        **DATABASES["default"].get("OPTIONS", {}),
    }

CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "limits": {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": conf().redis_url or "unset",
        "KEY_PREFIX": conf().redis_prefix,
        "OPTIONS": {"CLIENT_CLASS": "apps.recipients.hosted.throttle.CacheClient", "IGNORE_EXCEPTIONS": True},
    },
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
    "django.contrib.postgres",
    "django_ace",
    "apps.catalog",
    "apps.recipients",
    "apps.history",
    "apps.inbox",
    "apps.delivery",
    "apps.routing",
    "apps.receipts",
    "apps.intake",
    "apps.campaigns",
    "apps.operations",
    "apps.console",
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
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

TIME_ZONE = "UTC"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

UNFOLD = {"SITE_TITLE": "Notifier", "SITE_HEADER": "Notifier", "SITE_URL": None, "SIDEBAR": SIDEBAR}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
