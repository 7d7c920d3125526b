"""Scoring responses, and the statistics of those scores."""
