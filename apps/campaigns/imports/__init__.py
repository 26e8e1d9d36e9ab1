"""Imports recipients from spreadsheets: the whole file is checked, and only then is anything written."""
