"""Files in, tables out. `study.Study` is what the command line runs, and `dataframes` is the Python entry."""
