"""Looks for calls that fail, and for the condition that they break."""
