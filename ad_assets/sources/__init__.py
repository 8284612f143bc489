"""The vendors, and the planner and report loop that they share."""
