"""The operations, by family: the record of each, its public function and any definition."""
