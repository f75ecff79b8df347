"""Makes, varies and runs the calls of an operator, whatever its library."""
