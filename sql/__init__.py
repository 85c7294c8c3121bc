"""One SELECT a file, in the part of DuckDB's SQL that carries over to Spark."""
