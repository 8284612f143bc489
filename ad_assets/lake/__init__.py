"""Where figures are kept: declarations, day files and their ledgers, the archive, and SQL over them."""
