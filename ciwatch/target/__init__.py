"""What to watch: arguments, URLs and the local git checkout."""
