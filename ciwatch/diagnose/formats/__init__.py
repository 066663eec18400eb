"""The formats of test reports: XML as a stream, JUnit in its dialects, and TRX."""
