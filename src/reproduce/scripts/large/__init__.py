"""Tests of operators on tensors of more than 2^31 elements."""
