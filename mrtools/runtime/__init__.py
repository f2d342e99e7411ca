"""Where tasks run. An engine only schedules tasks and moves bytes."""
