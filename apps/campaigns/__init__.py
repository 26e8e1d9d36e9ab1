"""Audiences and fan-out, topic sends included, and importing people."""
