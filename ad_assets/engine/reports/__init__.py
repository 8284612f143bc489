"""Orders, polls and downloads the reports that a vendor takes time to make."""
