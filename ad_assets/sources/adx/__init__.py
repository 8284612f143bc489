"""Google AdX revenue, through the Ad Manager REST API."""
