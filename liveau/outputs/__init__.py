"""Results become files: tables, events, summaries, reports and overlays."""
