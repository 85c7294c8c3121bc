"""The launch team's web console: server-rendered pages over the store, the client and the command line."""
