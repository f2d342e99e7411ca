"""Logical plans, and their translation into stages and tasks."""
