"""Translating between the framework's objects and ours."""
