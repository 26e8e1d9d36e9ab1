"""The editor of templates and layouts."""
