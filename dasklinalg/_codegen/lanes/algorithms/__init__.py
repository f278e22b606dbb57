"""Textbook algorithms on lane numbers. Selects take the place of branches on a lane's values."""
