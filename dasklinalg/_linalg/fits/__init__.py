"""The iterative fits. Each solver is plain NumPy for one series, compiled as a user's would be."""
