"""Networks and their training. The only part of the project that needs torch."""
