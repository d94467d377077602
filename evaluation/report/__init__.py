"""Figures as pages: a run's report, a benchmark's results, and scored answers."""
