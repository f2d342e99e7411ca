"""The cache of map task results."""
