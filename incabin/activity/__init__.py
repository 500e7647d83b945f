"""What the driver is doing, from several cameras (Ma et al., 2023)."""
