"""Hands queued runs to drivers."""
