"""The `webgpt` command. Its public surface is the command line, not these modules."""
