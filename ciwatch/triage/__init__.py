"""What a reviewer needs beside the verdict: causes, failed tests, merge state and expected times."""
