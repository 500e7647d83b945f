"""The page template and the figure style that both pipelines use."""
