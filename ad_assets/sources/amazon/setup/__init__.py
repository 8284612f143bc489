"""Asks Amazon's questions in `ad-assets init`, and gets a user's consent."""
