"""The Great Expectations suites: a contract for each clean table in tables/, and here the limits on their profiles."""
