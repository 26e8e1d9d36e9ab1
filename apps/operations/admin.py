from apps.operations.webhooks import admin as webhooks  # noqa: F401
