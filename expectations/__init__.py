"""One Great Expectations suite a table or artifact."""
