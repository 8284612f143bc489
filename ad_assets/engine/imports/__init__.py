"""Where the answers of an import come from: files that the user already has."""
