"""Options, progress and the one error boundary."""
