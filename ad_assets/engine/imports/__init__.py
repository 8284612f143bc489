"""How a file that the user already has becomes answers, and how those lie in the archive."""
