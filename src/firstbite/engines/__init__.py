"""The engines that run the files in sql/."""
