"""Stand-ins for GitHub and the model, on loopback."""
