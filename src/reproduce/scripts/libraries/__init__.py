"""What is particular to each library: its operators, its values, and its own valid calls."""
