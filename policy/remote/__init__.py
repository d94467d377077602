"""Models on an OpenAI-compatible server, which browse and write by prompting."""
