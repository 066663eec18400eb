"""One module for each test runner: how it reports failed tests, and how it is told to run them."""
