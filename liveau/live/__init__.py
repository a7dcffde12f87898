"""The live loop, and where its results go: publishers, avatars, the dashboard and the recorder."""
