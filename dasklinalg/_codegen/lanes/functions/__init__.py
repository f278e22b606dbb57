"""The elementwise steps on lane numbers. None calls a library, so any target can have them."""
