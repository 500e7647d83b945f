"""Files in and out, and the error that users see."""
