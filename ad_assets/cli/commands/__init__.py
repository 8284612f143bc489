"""The commands' options. Each command imports its work when it runs, so that the others start fast."""
