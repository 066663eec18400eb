"""Reports for scripts and for pasting: plain, Markdown and JSON."""
