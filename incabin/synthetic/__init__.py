"""A seeded cabin simulator. It shares no geometry with the pipelines that it tests."""
