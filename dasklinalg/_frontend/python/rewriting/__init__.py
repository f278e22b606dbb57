"""From a function's source to code in which each construct calls a hook."""
