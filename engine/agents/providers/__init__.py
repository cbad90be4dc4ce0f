"""Model back ends. Only this package imports a model SDK."""
