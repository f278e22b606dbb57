"""Making one thing of what a variable holds on several paths, or in several iterations."""
