"""All reads from GitHub other than the polls: requests behind one fetcher, and downloads."""
