"""The live web: a search service, a guarded fetcher, and a record of what they gave."""
