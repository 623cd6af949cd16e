"""Tables that have been read, rearranged so that each row is an observation."""
