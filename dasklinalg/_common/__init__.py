"""What every level may use: errors, dtypes, devices, and the life of a process."""
