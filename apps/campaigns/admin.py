import apps.campaigns.imports.admin  # noqa: F401
