"""One set of settings for every way of running. What differs comes from the environment."""

import os
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF, UNSAFE_INLINE

from mining.web.api.settings import (
    REST_FRAMEWORK,  # noqa: F401
    SPECTACULAR_SETTINGS,  # noqa: F401
)

env = environ.Env()
env.ENVIRON = {name: value for name, value in os.environ.items() if value}  # Empty means unset.

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

# Django refuses to sign anything with an empty key, so there is no usable default.
SECRET_KEY = env.str("CAREWEB_SECRET_KEY", default="")
DEBUG = env.bool("CAREWEB_DEBUG", default=False)
SITE_URL = env.str("CAREWEB_URL", default="http://127.0.0.1:8000").rstrip("/")
ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname, "127.0.0.1", "localhost"]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
USES_TLS = SITE_URL.startswith("https:")
# How many proxies add to X-Forwarded-For. Careweb does no TLS itself, so https means at least one.
PROXY_COUNT = env.int("CAREWEB_PROXY_COUNT", default=int(USES_TLS))
LEASE_SECONDS = env.int("CAREWEB_LEASE_SECONDS", default=30)

WORKER_MEMORY_MB = env.int("CAREWEB_WORKER_MEMORY_MB", default=0)
# A folder on the disk that holds the database, and the size that the database may reach.
DATABASE_DISK = env.str("CAREWEB_DATABASE_DISK", default="")
DATABASE_MB = env.int("CAREWEB_DATABASE_MB", default=0)

DATABASES = {"default": env.db_url("DATABASE_URL", default="postgres:///careweb")}
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DATA_UPLOAD_MAX_NUMBER_FIELDS = 25_000  # A cohort's form sends a field for each activity that it names.
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Sign-in throttling and the answers to forms are kept here, so that every web process sees the same.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},  # A full cache forgets counts, and the default is 300.
    }
}

INSTALLED_APPS = [
    "careweb.accounts",
    "careweb.audit",
    "careweb.operations",
    "mining",
    # The features. Each uses only those above it.
    "mining.jobs",
    "mining.web",
    "mining.datasets",
    "mining.cases",
    "mining.studies",
    "mining.anomaly",
    "mining.pathways",
    "mining.patterns",
    "mining.review",
    "mining.labels",
    "mining.monitors",
    "mining.indicators",
    "mining.actions",
    "mining.pack",
    "mining.erasure",
    "mining.hospital",
    "mining.demo",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "careweb.accounts.submissions.handle_once",  # Outside all that sets a cookie.
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "careweb.accounts.sessions.sign_out_when_idle",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "careweb.urls"
WSGI_APPLICATION = "careweb.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "careweb.accounts.access.member_context",
                "careweb.accounts.sessions.sign_in_context",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "mining.web.templatetags.pages",
                "mining.cases.templatetags.cases",
                "mining.studies.templatetags.studies",
            ],
        },
    }
]
FORM_RENDERER = "careweb.form_renderer.Renderer"
MESSAGE_STORAGE = "careweb.accounts.flash.MessageStorage"

STATIC_URL = "/static/"
_plotly = find_spec("plotly")
assert _plotly and _plotly.origin
STATICFILES_DIRS = [ASSETS / "static", ("plotly", Path(_plotly.origin).parent / "package_data")]
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en-gb"
USE_I18N = False
TIME_ZONE = "UTC"  # A hospital's pages use the hospital's own.

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "start"
ACCOUNT_ADAPTER = "careweb.accounts.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"email"}
LOCK_OUT_MINUTES = 5
# A whole ward may share one address, so the limit that matters is the one on each account.
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": f"20/m/ip,5/{LOCK_OUT_MINUTES}m/key"}
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_SIGNUP_ENABLED = False
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

MFA_ADAPTER = "careweb.accounts.two_factor.TwoFactorAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True  # Admins vouch for addresses, by inviting them.
MFA_FORMS = {"activate_totp": "careweb.accounts.forms.ActivationForm"}
MFA_TOTP_ISSUER = "Careweb"
MFA_TOTP_TOLERANCE = 1

OIDC_ISSUER = env.str("CAREWEB_OIDC_ISSUER", default="").rstrip("/")
OIDC_NAME = env.str("CAREWEB_OIDC_NAME", default="") or "single sign-on"
OIDC_TRUST_EMAIL = env.bool("CAREWEB_OIDC_TRUST_EMAIL", default=False)
_provider = {
    "provider_id": OIDC_ISSUER,  # So that one issuer's subjects are never taken for another's.
    "name": OIDC_NAME,
    "client_id": env.str("CAREWEB_OIDC_CLIENT_ID", default=""),
    "secret": env.str("CAREWEB_OIDC_CLIENT_SECRET", default=""),
    "settings": {"server_url": OIDC_ISSUER, "oauth_pkce_enabled": True},
}
SOCIALACCOUNT_ADAPTER = "careweb.accounts.single_sign_on.SingleSignOnAdapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider] if OIDC_ISSUER else []}}

IDLE_SECONDS = 60 * env.int("CAREWEB_IDLE_MINUTES", default=30)
SESSION_COOKIE_AGE = 12 * 60 * 60
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = USES_TLS
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60 if USES_TLS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "style-src": [SELF, UNSAFE_INLINE],  # Plotly styles its elements inline.
        "img-src": [SELF, "data:", "blob:"],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "discreet": {"()": "careweb.server_log.DiscreetFormatter"},
        "full": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "full" if DEBUG else "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # waitress.queue warns of each request that waits.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
