"""The Airflow DAGs. They call the command line as a process, and import nothing else of firstbite."""
