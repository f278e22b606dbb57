"""Python itself in a user's function: branches, loops, exceptions, lists and objects.

The function's syntax tree is rewritten so that each such construct calls a hook. Where no data is
involved, the hook does what Python would. Otherwise it follows every path one after another, under
an execution mask, and merges the variables where paths meet.
"""
