"""Outgoing webhooks. Triggers note changes; `spreading` makes calls of them; `calling` makes those calls."""
