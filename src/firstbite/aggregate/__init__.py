"""Runs the SQL that sums up a city, for tonight's release and for the past days that training replays."""
