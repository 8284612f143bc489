"""Puts the rules to the lake: which stored days are in doubt, which new answers are held, and what is unusual."""
