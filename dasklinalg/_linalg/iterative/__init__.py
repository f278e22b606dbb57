"""Methods for roots, minima and differential equations. Each is compiled as a user's would be."""
