"""The admin's home page."""
