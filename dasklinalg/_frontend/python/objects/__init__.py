"""What reading, writing and operators do to the function's objects."""
