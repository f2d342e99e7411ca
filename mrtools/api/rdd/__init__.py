"""The RDD library. Programs import it as `mrtools.rdd`."""
