"""Steps that join parts of the library."""
