"""Reporting on a run: statistics, the progress bar and the HTML report."""
