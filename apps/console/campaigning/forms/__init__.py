"""The form for a draft, in parts. What somebody leaves as it was is stored as it was."""
