"""Runs a W&B sweep file on this machine, with no server."""
