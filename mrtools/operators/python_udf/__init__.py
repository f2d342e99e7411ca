"""The user's Python as a mapper, combiner or reducer."""
