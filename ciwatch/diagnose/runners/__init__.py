"""One module for each test runner: how it reports failed tests, and which command runs them again."""
