"""What the user orders: re-run, cancel, approve, download."""
