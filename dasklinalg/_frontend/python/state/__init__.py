"""What a trace keeps for the user's Python. `function_trace` holds it all."""
