"""Talks to Amazon: logins, the profiles that they reach, HTTP, and the JSON that comes back."""
