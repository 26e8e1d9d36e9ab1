"""Campaigns in admin: writing a draft, reviewing it, and watching it run."""
