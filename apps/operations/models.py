from apps.operations.webhooks import models as webhooks  # noqa: F401
