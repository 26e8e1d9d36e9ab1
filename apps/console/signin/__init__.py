"""How staff sign in, when Notifier is a project of its own. allauth is imported only if TOTP or OIDC is on."""
