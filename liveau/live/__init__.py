"""The live loop, and where its results go: publishers, the dashboard and the recorder."""
