"""The stages that all data passes, and what a source must supply to them. It knows no vendor."""
