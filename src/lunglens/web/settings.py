"""Django's settings, from the environment variables that `startup.configure` sets. Importing this writes nothing."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

DATA_DIR = Path(os.environ.get("LUNGLENS_DATA_DIR") or Path.home() / ".lunglens")
PUBLIC_URL = os.environ.get("LUNGLENS_PUBLIC_URL", "").rstrip("/")

_key = DATA_DIR / "secret.key"
SECRET_KEY = _key.read_text(encoding="ascii") if _key.is_file() else secrets.token_urlsafe(48)

_sqlite = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": str(DATA_DIR / "lunglens.sqlite3"),
    "CONN_MAX_AGE": None,
    "OPTIONS": {
        "timeout": 60,
        "transaction_mode": "IMMEDIATE",
        # FULL makes a commit outlast a power cut; secure_delete wipes the rows of a deleted patient.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    },
}
_url = os.environ.get("LUNGLENS_DATABASE_URL")
DATABASES: dict[str, Any] = {
    "default": dj_database_url.parse(_url, conn_max_age=None, conn_health_checks=True) if _url else _sqlite
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "ninja",
    "lunglens.web",
    "lunglens.web.hospital",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "lunglens.web.middleware.private_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "lunglens.web.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "lunglens.web.middleware.PlainErrors",
]
ROOT_URLCONF = "lunglens.web.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "lunglens.web.extensions.template_context",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "workstation.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "login"
SESSION_COOKIE_NAME = "lunglens_session"
SESSION_COOKIE_AGE = 12 * 3600
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
CSRF_COOKIE_NAME = "lunglens_csrf"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *os.environ.get("LUNGLENS_HOSTS", "").split()]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")

DATA_UPLOAD_MAX_NUMBER_FILES = 500
FILE_UPLOAD_MAX_MEMORY_SIZE = 32 << 20
FILE_UPLOAD_TEMP_DIR = str(DATA_DIR / "temporary") if (DATA_DIR / "temporary").is_dir() else None

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "lunglens.web.logs.WithoutPatientData"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
        # Its warnings quote header values.
        "pydicom": {"level": "CRITICAL"},
    },
}
