"""How each day stands: the facts that the lake holds, the state that follows from them, and the words for it."""
