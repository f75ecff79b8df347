"""What the guided bug report asks of a build."""
