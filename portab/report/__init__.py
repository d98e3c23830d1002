"""Results as TSV, JSON, a terminal table, HTML and figures."""
