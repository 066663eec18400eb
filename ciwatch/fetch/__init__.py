"""What is slower than a poll: typed queries, and the one queue that runs them."""
