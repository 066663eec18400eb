"""What a log or a test report says went wrong."""
