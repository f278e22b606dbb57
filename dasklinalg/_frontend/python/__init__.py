"""Python itself in a user's function: branches, loops, exceptions, lists and objects.

The function's syntax tree is rewritten so that each such construct calls a hook. Where no data is
involved, the hook does what Python would. Otherwise it follows every path under an execution mask,
and merges the variables where paths meet.

Each of these imports only those before it: `merging`, `rewriting`, `state`, `control`, `objects`,
`loops`, `calls`, `hooks`, `retracing`. The one way back up is the `Interpreter` of the trace.
"""
