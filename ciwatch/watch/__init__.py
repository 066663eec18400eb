"""One target's life, and the wait for its end."""
