"""What the report says, as plain arrays. Nothing here draws."""
