"""Input formats behind one reader interface, and output formats behind one writer interface."""
