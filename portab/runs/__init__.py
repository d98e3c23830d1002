"""The steps of each command, from files to a result."""
