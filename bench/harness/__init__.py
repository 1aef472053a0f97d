"""The benchmark's parts. They need only the standard library."""
