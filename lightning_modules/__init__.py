"""One LightningModule a task: its steps, its optimiser and its logging."""
