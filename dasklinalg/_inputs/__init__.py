"""The forms that operands take: their masks, units and encodings, and arrays in files."""
