"""Commands for driver activity."""
