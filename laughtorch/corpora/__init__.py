"""Labelled recordings from every source, in one form."""
