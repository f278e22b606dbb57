"""What `dasklinalg.xarray` is made of. Only this package needs xarray."""
