"""Builds an event log from one table or several, by a recipe that can be proposed, corrected and saved."""
