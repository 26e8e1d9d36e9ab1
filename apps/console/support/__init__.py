"""Support's pages: one search box, what became of each message, and what can be done about it."""
