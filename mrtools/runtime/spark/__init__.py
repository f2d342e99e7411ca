"""The engine for a cluster: Spark schedules the map and reduce tasks, and transfers their pages."""
