"""The Python front ends: job files and the library."""
