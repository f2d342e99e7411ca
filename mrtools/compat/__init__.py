"""Front ends for jobs that were written for other systems."""
