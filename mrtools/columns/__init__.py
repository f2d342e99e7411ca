"""Records in memory: buffers, string and decimal columns, batches, hash tables and sort keys."""
