"""Where figures are kept, and the one path by which they get there. It knows no vendor."""
