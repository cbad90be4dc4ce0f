"""Shows runs on GitHub as comments and check runs."""
