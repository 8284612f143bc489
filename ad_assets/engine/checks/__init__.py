"""The checks of an answer's form, and the rules for its money. They read nothing from the lake."""
